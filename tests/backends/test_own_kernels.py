"""Kernel objects of GPyTorch and GPJax, in the user's units."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import surrogate_hub as sh
from surrogate_hub import BackendError, Fixed, Parameter, SurrogateError
from surrogate_hub.kernels import RBF, Custom

torch = pytest.importorskip("torch")
gpytorch = pytest.importorskip("gpytorch")
gpjax = pytest.importorskip("gpjax")
jnp, paramax, gk = (
    pytest.importorskip("jax.numpy"),
    pytest.importorskip("paramax"),
    gpytorch.kernels,
)

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 1, (40, 2)) * [2000, 0.03] + [1e4, 0]
Y = 500 * np.sin(X[:, 0] / 300) + 1e6 * X[:, 1] ** 2 + RNG.normal(0, 20, 40)
NEW = (X[:10] + X[10:20]) / 2
T = RNG.uniform(0, 6, (40, 1))
Z = np.sin(T[:, 0]) * T[:, 0] + RNG.normal(0, 0.1, 40)


def usual(backend):
    if backend == "gpjax":
        return gpjax.kernels.RBF(lengthscale=jnp.ones(2))
    return gk.ScaleKernel(gk.RBFKernel(ard_num_dims=2))


def assert_same(model, other, x):
    assert model.log_likelihood == approx(other.log_likelihood, abs=0.05)
    own, expected = model.predict(x), other.predict(x)
    assert np.all(np.abs(own.mean - expected.mean) < 0.1 * expected.std)
    assert own.std == approx(expected.std, rel=0.05)


@pytest.mark.parametrize("backend", ["gpytorch", "gpjax"])
def test_an_object_gives_what_our_kernel_does_in_any_units(backend, tmp_path):
    kernel = usual(backend)
    model, ours = sh.fit(X, Y, backend=backend, kernel=kernel), sh.fit(X, Y, backend="numpy")
    assert_same(model, ours, NEW)
    lengths = [v for name, v in model.hyperparameters["y"].items() if "lengthscale[" in name]
    assert lengths == approx(list(ours.hyperparameters["y"]["lengthscale"].values()), rel=0.1)
    assert model.gradient(NEW) == approx(ours.gradient(NEW), rel=0.1, abs=0.05)
    model.save(tmp_path / "model.npz")
    for again in (
        sh.load(tmp_path / "model.npz", kernel=kernel),
        pickle.loads(pickle.dumps(model)),
    ):
        assert again.predict(NEW).mean == approx(model.predict(NEW).mean)
    with pytest.raises(SurrogateError, match="Pass the same kernel"):
        sh.load(tmp_path / "model.npz")


@pytest.mark.parametrize("backend", ["gpytorch", "gpjax"])
def test_on_inducing_points(backend):
    model = sh.fit(X, Y, backend=backend, kernel=usual(backend), inducing=30, steps=5)
    assert model.predict(NEW).mean == approx(
        sh.fit(X, Y, backend="numpy").predict(NEW).mean, abs=10
    )


@pytest.mark.parametrize(("owner", "other"), [("gpytorch", "gpjax"), ("gpjax", "gpytorch")])
def test_another_backend_names_the_right_one(owner, other):
    for backend in (None, "numpy", other):
        with pytest.raises(BackendError, match=f"Give backend='{owner}'"):
            sh.fit(X, Y, backend=backend, kernel=usual(owner))


@pytest.mark.filterwarnings("ignore:Predicting well outside")
def test_a_spectral_mixture_extrapolates_two_waves_and_the_object_is_untouched():
    def waves(t):
        return 30 * np.sin(2 * np.pi * t / 70) + 20 * np.cos(2 * np.pi * t / 23)

    t, later = np.linspace(0, 300, 80), np.linspace(300, 400, 50)
    kernel, y = gk.SpectralMixtureKernel(2), np.random.default_rng(0).normal(waves(t), 1)
    model = sh.fit(t, y, backend="gpytorch", kernel=kernel)
    assert model.predict(later).mean == approx(waves(later), abs=2)
    frequencies = sorted(model.hyperparameters["y"][f"mixture_means[{i}]"] for i in range(2))
    assert frequencies == approx([1 / 70, 1 / 23], rel=0.01)
    assert not kernel.raw_mixture_means.any() and kernel.raw_mixture_means.dtype == torch.float32


def shifted(a, b, variance=1.0, length=1.0, growth=1.0):
    return variance * np.exp(-(((a - b.T) / length) ** 2) + np.log(growth) * (a + b.T))


class TorchShifted(gk.Kernel):
    has_lengthscale = True

    def __init__(self):
        super().__init__()
        self.rate = torch.nn.Parameter(torch.zeros(()))  # May be negative.

    def forward(self, a, b, diag=False, **params):
        b = b if diag else b.T
        matrix = (-(((a - b) / self.lengthscale) ** 2) + self.rate * (a + b)).exp()
        return matrix[:, 0] if diag else matrix


class JaxShifted(gpjax.kernels.AbstractKernel):
    variance: object
    length: object
    rate: object

    def __init__(self):
        self.variance, self.length = (gpjax.parameters.PositiveReal(1.0) for _ in range(2))
        self.rate = gpjax.parameters.Real(0.0)
        super().__init__()

    def __call__(self, a, b):
        variance, length, rate = paramax.unwrap((self.variance, self.length, self.rate))
        return variance * jnp.exp(-(((a - b) / length) ** 2) + rate * (a + b)).squeeze()


@pytest.mark.parametrize("backend", ["gpytorch", "gpjax"])
def test_a_subclass_with_a_parameter_of_either_sign(backend):
    kernel = JaxShifted() if backend == "gpjax" else gk.ScaleKernel(TorchShifted())
    ours = sh.fit(-T, Z, backend="numpy", kernel=Custom(shifted))
    assert ours.hyperparameters["y"]["growth"] < 1
    assert_same(sh.fit(-T, Z, backend=backend, kernel=kernel), ours, -T)


def test_gpytorchs_constraints_priors_and_frozen_values_are_kept():
    prior, limits = gpytorch.priors.GammaPrior(30.0, 60.0), gpytorch.constraints.Interval(0.1, 0.5)
    kernel = gk.ScaleKernel(gk.RBFKernel(lengthscale_prior=prior), outputscale_constraint=limits)
    ours = RBF(Parameter(prior=stats.gamma(30, scale=1 / 60)), Parameter(bounds=(0.1, 0.5)))
    assert_same(*(sh.fit(T, Z, backend="gpytorch", kernel=k) for k in (kernel, ours)), T)
    kernel = gk.ScaleKernel(gk.RBFKernel().initialize(lengthscale=0.4).requires_grad_(False))
    assert_same(*(sh.fit(T, Z, backend="gpytorch", kernel=k) for k in (kernel, RBF(Fixed(0.4)))), T)
    unknown = gk.RBFKernel(lengthscale_prior=gpytorch.priors.SmoothedBoxPrior(1, 2))
    with pytest.raises(BackendError, match="SmoothedBoxPrior is not supported"):
        sh.fit(T, Z, backend="gpytorch", kernel=unknown)


def test_gpjaxs_bounds_and_frozen_values_are_kept():
    frozen = paramax.non_trainable(gpjax.parameters.PositiveReal(0.4))
    bounded = gpjax.parameters.SigmoidBounded(0.2, low=0.1, high=0.5)
    kernel = gpjax.kernels.RBF(lengthscale=frozen, variance=bounded) + gpjax.kernels.Linear()
    ours = RBF(Fixed(0.4), Parameter(bounds=(0.1, 0.5))) + sh.kernels.Linear()
    model = sh.fit(T, Z, backend="gpjax", kernel=kernel)
    assert_same(model, sh.fit(T, Z, backend="numpy", kernel=ours), T)


def test_an_object_for_another_number_of_inputs_is_refused():
    with pytest.raises(SurrogateError, match="more inputs than 1"):
        sh.fit(T, Z, backend="gpytorch", kernel=usual("gpytorch"))
    with pytest.raises(SurrogateError, match="SpectralMixtureKernel failed"):
        sh.fit(X, Y, backend="gpytorch", kernel=gk.SpectralMixtureKernel(2))
