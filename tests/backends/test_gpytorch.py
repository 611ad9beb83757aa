from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import inner_points, noisy_runs, smooth

import surrogate_hub as sh

gpytorch = pytest.importorskip("gpytorch")
torch = pytest.importorskip("torch")


def test_the_native_model_makes_the_predictions():
    model, new = sh.fit(*noisy_runs(), backend="gpytorch"), inner_points()
    native, scaling = model.native, model.parts[0].scaling
    assert isinstance(native, gpytorch.models.ExactGP)
    run = native.likelihood(native(torch.tensor(scaling.x(new))))
    assert_allclose(scaling.y_shift + scaling.y_scale * run.mean.numpy(), model.predict(new).mean)
    assert_allclose(scaling.y_scale * run.stddev.numpy(), model.predict(new).std)


@pytest.mark.parametrize("options", [{}, {"inducing": 8, "batch_size": 16, "steps": 3}])
def test_leaves_the_generator_the_dtype_and_the_settings_alone(options):
    def state():
        switches = gpytorch.settings.fast_pred_var, gpytorch.settings.fast_computations.solves
        generator = torch.get_rng_state().tolist()
        return generator, torch.get_default_dtype(), [switch.on() for switch in switches]

    before = state()
    sh.fit(*noisy_runs(), backend="gpytorch", mean="linear", **options).gradient(inner_points())
    assert state() == before


def every_setting_changed():
    """Found by inspection, so that a setting which a later GPyTorch adds is tried too."""
    import linear_operator

    modules = gpytorch.settings, gpytorch.beta_features, linear_operator.settings
    values = {torch.float64: torch.float32, "ignore": "fill"}
    for kind in dict.fromkeys(
        each for module in modules for each in vars(module).values() if isinstance(each, type)
    ):
        base = kind.__base__.__name__
        if base == "_feature_flag":
            yield kind(not kind.on())
        elif base == "_value_context":
            yield kind(values.get(kind.value(), 2))
        elif base == "_dtype_value_context":
            yield kind(0.5, 0.5, 0.5)


@pytest.mark.filterwarnings("ignore:The checkpointing feature")
@pytest.mark.parametrize(
    "options", [{}, {"inducing": 8, "steps": 3}, {"inducing": 8, "batch_size": 16, "steps": 3}]
)
def test_no_setting_of_the_callers_changes_a_result(options, caplog):
    def results():
        model, new = sh.fit(*noisy_runs(), backend="gpytorch", **options), inner_points()
        ours = model.predict(new)
        return np.c_[ours.mean, ours.std, model.covariance(new), model.gradient(new)]

    expected, changes = results(), list(every_setting_changed())
    assert len(changes) > 40
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(change)
        assert_array_equal(results(), expected)
        assert gpytorch.settings.prior_mode.on()
    assert not caplog.text


def test_works_inside_a_callers_inference_mode():
    expected = sh.fit(*noisy_runs(), backend="gpytorch").gradient(inner_points())
    with torch.inference_mode():
        assert_allclose(
            sh.fit(*noisy_runs(), backend="gpytorch").gradient(inner_points()), expected
        )


@pytest.mark.parametrize("batch_size", [None, 100])
def test_an_inducing_model_discounts_rows_known_to_be_noisy(batch_size):
    (x, y), new = noisy_runs(400, noise=0.02), inner_points()
    spoiled = np.arange(400) % 2 == 0
    options = {"inducing": 25, "batch_size": batch_size, "steps": 15}
    noise = np.where(spoiled, 100.0, 0.02**2)
    model = sh.fit(x, y + 10 * spoiled, backend="gpytorch", noise=noise, **options)
    assert isinstance(model.native, gpytorch.models.ApproximateGP)
    assert_allclose(model.predict(new).mean, smooth(new), atol=0.03)
