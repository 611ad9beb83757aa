"""Each library's backend against `numpy`, published values and the hard cases."""

import hard_cases
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, mixed_frames, noisy_runs

import surrogate_hub as sh
from surrogate_hub import Fixed, Parameter
from surrogate_hub import kernels as k
from surrogate_hub.contract import Settings
from surrogate_hub.kernels.catalogue import names_in

LENGTHS = [0.3, 0.6, 0.9]
KERNELS = {
    "rbf": k.RBF(LENGTHS, 1.7),
    "matern12": k.Matern12(LENGTHS, 1.7),
    "matern52 shared": k.Matern52(0.4, 1.2, isotropic=True),
    "rq": k.RationalQuadratic(LENGTHS, 1.7, alpha=1.3),
    "rq shared": k.RationalQuadratic(0.5, 1.7, alpha=1.3, isotropic=True),
    "product32 shared": k.ProductMatern32(0.5, 1.1, isotropic=True),
    "product52 on two": k.ProductMatern52([0.3, 0.6], 1.1, inputs=[2, 0]),
    "linear": k.Linear(0.7),
    "product of sums": (k.Periodic(0.8, 0.7, 1.1, inputs=[0, 1]) + k.Linear(0.5))
    * (k.Linear(0.3, inputs=[2]) + k.Matern32(0.5, 0.8)),
    "custom": k.Custom(lambda a, b, offset=0.5: (a @ b.T + offset) ** 2),
}


def replicated_runs():
    x, y = noisy_runs(50, d=3)
    return np.vstack([x, x[:8]]), np.append(y, y[:8] + np.linspace(-0.1, 0.1, 8))


def fixed(kernel):
    bound = kernel.bind(3)
    return bound.fixed_at(bound.values())


def everything(model, new):
    prediction, left_out = model.predict(new), model.leave_one_out()
    parts = [prediction.mean, prediction.latent_std**2, prediction.noise_std]
    parts += [left_out.mean, left_out.std, model.covariance(new).ravel(), [model.log_likelihood]]
    return np.concatenate(parts)


@pytest.mark.parametrize("name", KERNELS)
def test_matches_numpy_at_fixed_values_or_refuses_the_kernel(library, name):
    (x, y), new, info = replicated_runs(), inner_points(d=3), sh.backends()[library]
    mean = sorted(info.means)[list(KERNELS).index(name) % len(info.means)]
    options = {"kernel": fixed(KERNELS[name]), "noise": 0.01, "mean": mean}
    if lacking := sorted(names_in(KERNELS[name]) - info.kernels):
        with pytest.raises(sh.BackendError, match=f"does not offer the kernel {lacking[0]}"):
            sh.fit(x, y, backend=library, **options)
        with pytest.raises(sh.BackendError, match=f"does not offer the kernel {lacking[0]}"):
            info.load()(kernel=KERNELS[name])
        return
    ours, exact = (sh.fit(x, y, backend=b, **options) for b in (library, "numpy"))
    assert_allclose(everything(ours, new), everything(exact, new), rtol=0, atol=1e-9)
    if sh.Capability.GRADIENTS in info.capabilities:
        for of in ("mean", "std"):
            assert_allclose(ours.gradient(new, of), exact.gradient(new, of), rtol=0, atol=1e-9)


def test_the_librarys_gradient_is_that_of_its_likelihood(library):
    info = sh.backends()[library]
    for kernel in KERNELS.values():
        if names_in(kernel) <= info.kernels:
            assert_gradient_matches_differences(info.load()(), kernel.bind(3))


def assert_gradient_matches_differences(backend, kernel):
    settings = Settings.of(*replicated_runs(), None)
    objective = backend.objective(kernel, settings, np.ones((len(settings), 1)))
    point = np.append(kernel.values(), [0.02, 0.005])

    def at(values):
        return objective(values[:-2], *values[-2:])

    steps = np.exp(1e-5 * np.eye(len(point)))
    slopes = [(at(point * s).log_likelihood - at(point / s).log_likelihood) / 2e-5 for s in steps]
    assert_allclose(at(point).gradient, slopes, rtol=1e-5, atol=1e-5, err_msg=repr(kernel))


def test_matches_numpy_above_the_size_where_gpytorch_would_approximate(library):
    (x, y), new = noisy_runs(850, d=3), inner_points(1100, d=3)
    options = {"kernel": fixed(KERNELS["rbf"]), "noise": 0.01}
    ours, exact = (sh.fit(x, y, backend=b, **options) for b in (library, "numpy"))
    assert ours.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-8)
    assert_allclose(ours.predict(new).mean, exact.predict(new).mean, rtol=0, atol=1e-9)
    assert_allclose(ours.predict(new).std, exact.predict(new).std, rtol=0, atol=1e-9)


def test_noise_per_row_and_conditioning_match_numpy(library):
    (x, y), new = replicated_runs(), inner_points(d=3)
    per_row = sh.Capability.ROW_NOISE in sh.backends()[library].capabilities
    noise = np.linspace(0.005, 0.05, len(y))
    first, rest = (noise[:45], noise[45:]) if per_row else (0.01, None)
    ours, exact = (
        sh.fit(x[:45], y[:45], backend=b, kernel=fixed(KERNELS["rbf"]), noise=first).condition(
            x[45:], y[45:], noise=rest
        )
        for b in (library, "numpy")
    )
    assert_allclose(everything(ours, new), everything(exact, new), rtol=0, atol=1e-9)


def test_interpolates_with_a_noise_of_zero(library):
    x, y = noisy_runs(60, noise=0.0)
    prediction = sh.fit(x, y, backend=library, noise=0).predict(x)
    assert_allclose(prediction.mean, y, rtol=0, atol=1e-3)
    assert prediction.std.max() < 1e-3


def test_reaches_numpys_maximum_on_a_mixed_table(library):
    x, y = mixed_frames()
    ours, exact = (sh.fit(x, y, backend=b, log=["time"]) for b in (library, "numpy"))
    assert_allclose(ours.log_likelihood, exact.log_likelihood, rtol=0, atol=0.02)


def test_honours_fixed_values_and_bounds(library):
    x, y = replicated_runs()
    lengths = [Fixed(0.37), Parameter(bounds=(2.0, 3.0)), Parameter(0.8)]
    options = {"kernel": k.RBF(lengths, Fixed(0.9)), "noise": Parameter(bounds=(0.05, 1.0))}
    ours, exact = (sh.fit(x, y, backend=b, **options) for b in (library, "numpy"))
    (learned,) = ours.hyperparameters.values()
    first, second, _ = learned["lengthscale"].values()
    assert (first, learned["variance"]) == pytest.approx((0.37, 0.9), rel=1e-12)
    assert 2 - 1e-9 < second < 3 + 1e-9
    assert learned["noise_variance"] > 0.05 - 1e-12
    assert ours.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.02)


# From the result files of the hetGPy paper. Each library meets one here, to keep this quick.
@pytest.mark.parametrize(
    ("library", "name", "published"),
    [
        ("sklearn", "branin", -11725.868),
        ("gpjax", "goldstein-price", -11672.031),
        ("gpytorch", "hartmann-4d", -11814.712),
        ("hetgpy", "hartmann-6d", -11238.209),
    ],
)
def test_reaches_the_published_log_likelihood(shared, library, name, published):
    pytest.importorskip(library)
    table = pd.read_csv(shared / "data" / "replicated" / f"{name}.csv.gz")
    kernel = k.RBF(Parameter(bounds=(0.05**0.5, 2.5**0.5)))
    model = sh.fit(table.drop(columns="y"), table.y, kernel=kernel, backend=library)
    assert model.log_likelihood == pytest.approx(published, abs=0.01)


@pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")
@pytest.mark.parametrize("seed", range(2))
def test_passes_the_hard_cases(library, seed):
    failures = {}
    for name, build in hard_cases.CASES.items():
        case = build(seed)
        prediction = sh.fit(case.x_train, case.y_train, backend=library).predict(case.x_test)
        if reasons := hard_cases.check(case, prediction.mean, prediction.std):
            failures[name] = reasons
    assert not failures
