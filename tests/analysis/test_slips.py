import numpy as np
import pytest

import surrogate_hub as sh
from surrogate_hub import plots

X = np.random.default_rng(0).random((20, 2))
Y = np.sin(5 * X[:, 0]) + X[:, 1]


@pytest.fixture(scope="module")
def model():
    return sh.fit(X, Y, backend="numpy")


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda _: sh.kernels.Custom(3), "function of two arrays"),
        (lambda _: sh.kernels.RBF().sample_prior(X, -1), "count must be a whole number"),
        (lambda _: sh.kernels.RBF().sample_prior(X, 10**13), "GB of memory"),
        (lambda _: sh.kernels.RBF().sample_prior(X, seed="a"), "seed must be"),
        (lambda _: sh.kernels.RBF()("a"), "rows of numbers"),
        (lambda _: sh.kernels.RBF()([np.nan]), "NaN or infinity"),
        (lambda _: sh.fit(X, Y, calibrate=Y), "True or False"),
        (lambda _: sh.compare(X, Y, 3), "must be a name"),
        (lambda _: sh.sobol(X, Y), "the Model that sh.fit returns, not ndarray"),
        (lambda _: sh.learning_curve(X), "the Model that sh.fit returns"),
        (lambda m: m.predict(X).cdf("a"), "y must be a number"),
        (lambda m: m.predict(X).of_output(3), "The prediction"),
        (lambda m: sh.sobol(m, level="0.9"), "level must be one number"),
        (lambda m: sh.propagate(m, samples=8).quantile("a"), "probability must be one number"),
        (lambda m: sh.learning_curve(m, ratio="2"), "ratio must be"),
        (plots.parity, "the Diagnostics that sh.diagnose returns, not Model"),
        (plots.sobol, "the SobolIndices that sh.sobol returns"),
        (lambda m: plots.slice1d(m, input=0, ax=np.zeros(2)), "one matplotlib Axes"),
    ],
)
def test_a_slip_is_named(model, slip, message):
    with pytest.raises(sh.SurrogateError, match=message):
        slip(model)


def test_a_slice_has_bands_of_the_level_asked_for(model):
    def height(level):
        ax = plots.slice1d(model, input=0, level=level).axes[0]
        assert ax.get_legend().get_texts()[0].get_text() == f"New run, {100 * level:g}%"
        return np.ptp(ax.collections[0].get_paths()[0].vertices[:, 1])

    assert height(0.5) < height(0.99)
