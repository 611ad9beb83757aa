import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import inner_points, noisy_runs, smooth

import surrogate_hub as sh
from surrogate_hub import Fixed, Parameter
from surrogate_hub import kernels as k

hetgpy = pytest.importorskip("hetgpy")


def noise_std(x):
    return 0.03 + 0.5 * x[:, 0] ** 2


def scattered_runs(settings=60, repeats=8, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.repeat(rng.random((settings, 2)), repeats, axis=0))
    return x, smooth(x) + noise_std(x) * rng.standard_normal(len(x))


@cache
def varying(kernel="rbf"):
    return sh.fit(*scattered_runs(), backend="hetgpy", kernel=kernel, noise="varying")


def assert_native_predicts_alike(model, new):
    scaling, ours = model.parts[0].scaling, model.predict(new)
    theirs = model.native.predict(scaling.x(new))
    assert_allclose(scaling.y_shift + scaling.y_scale * theirs["mean"], ours.mean, atol=1e-7)
    assert_allclose(scaling.y_scale * np.sqrt(theirs["sd2"]), ours.latent_std, atol=1e-7)
    assert_allclose(scaling.y_scale * np.sqrt(theirs["nugs"]), ours.noise_std, atol=1e-7)


def test_the_native_model_of_constant_noise_has_the_replicates():
    model = sh.fit(*scattered_runs(), backend="hetgpy")
    assert isinstance(model.native, hetgpy.homGP)
    assert_array_equal(model.native.mult, np.full(60, 8))
    assert_native_predicts_alike(model, inner_points())


@pytest.mark.parametrize("kernel", ["rbf", "ProductMatern32", "ProductMatern52"])
def test_learns_noise_that_varies(kernel):
    model, new = varying(kernel), inner_points(50)
    assert isinstance(model.native, hetgpy.hetGP)
    assert np.median(np.abs(np.log(model.predict(new).noise_std / noise_std(new)))) < 0.2
    assert_native_predicts_alike(model, new)
    unscaled = model.native.ll_non_pen - 480 * np.log(model.parts[0].scaling.y_scale)
    assert model.log_likelihood == pytest.approx(unscaled, abs=0.01)  # It adds a jitter.


def test_conditioning_keeps_the_noise_and_matches_the_portable_model(tmp_path):
    model, new = varying(), inner_points()
    x, y = scattered_runs(10, 2, seed=1)
    x, y = np.vstack([x, model.runs.x[:3]]), np.append(y, model.runs.y[:3, 0] + 0.05)
    model.save(tmp_path / "model.npz")
    ours, portable = model.condition(x, y), sh.load(tmp_path / "model.npz").condition(x, y)
    assert_allclose(ours.predict(new).noise_std, model.predict(new).noise_std)
    assert_native_predicts_alike(ours, new)
    for other in (portable, pickle.loads(pickle.dumps(ours))):
        assert_allclose(other.predict(new).mean, ours.predict(new).mean, rtol=0, atol=1e-9)
        assert_allclose(other.predict(new).std, ours.predict(new).std, rtol=0, atol=1e-9)
        assert_allclose(other.leave_one_out().std, ours.leave_one_out().std, rtol=1e-7)
        assert other.log_likelihood == pytest.approx(ours.log_likelihood, abs=1e-7)


def motorcycle_crashes():
    from hetgpy.example_data import mcycle

    table = mcycle()
    return table["times"], table["accel"]


def test_bounded_lengthscales_give_the_fit_of_hetgpy_itself():
    (x, y), new = motorcycle_crashes(), np.linspace(0, 60, 31)[:, None]
    theirs = hetgpy.hetGP().mle(x, y, np.array([0.1]), np.array([50.0]), covtype="Matern5_2")
    kernel = k.ProductMatern52(Parameter(bounds=(0.1, 50)))
    ours = sh.fit(x, y, backend="hetgpy", kernel=kernel, noise="varying")
    assert_array_equal(ours.native.theta, theirs.theta)
    theirs.trendtype = "SK"  # Every backend takes the estimated mean as known.
    found, expected = ours.predict(new), theirs.predict(new)
    assert_allclose(found.mean, expected["mean"], atol=1e-3)
    assert_allclose(found.latent_std**2, expected["sd2"], rtol=1e-3, atol=1e-3)
    assert_allclose(found.noise_std**2, expected["nugs"])


@pytest.mark.parametrize("bounds", [(1e-3, 1e3), (0.05, 5)])
@pytest.mark.parametrize("unit", [1e-5, 1.0, 1e5])
def test_bounded_lengthscales_learn_the_noise_in_any_units(bounds, unit):
    (x, y), new = scattered_runs(), inner_points(50)
    kernel = k.RBF(Parameter(bounds=unit * np.array(bounds)))
    model = sh.fit(unit * x, 300 + y / unit, backend="hetgpy", kernel=kernel, noise="varying")
    found = model.predict(unit * new)
    assert np.median(np.abs(np.log(unit * found.noise_std / noise_std(new)))) < 0.2
    assert_allclose(unit * (found.mean - 300), smooth(new), atol=0.25)


def test_finds_the_quiet_start_of_the_motorcycle_crashes():
    model = sh.fit(*motorcycle_crashes(), backend="hetgpy", noise="varying")
    before, during = model.predict([[8.0], [30.0]]).noise_std
    assert before < 4 and 20 < during < 40


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_varying_noise_is_never_less_likely_than_constant(noise, capsys):
    x, y = noisy_runs(60, noise)
    ours, constant = (sh.fit(x, y, backend="hetgpy", noise=n) for n in ("varying", "constant"))
    assert ours.log_likelihood >= constant.log_likelihood
    assert_allclose(ours.predict(inner_points()).mean, smooth(inner_points()), atol=1e-3 + noise)
    assert capsys.readouterr() == ("", "")


def test_varying_noise_is_constant_where_nothing_could_show_it_to_vary():
    backend, (x, y) = sh.backends()["hetgpy"].load()(noise="varying"), noisy_runs(9)
    for runs in ((x, np.zeros(9)), (np.tile(x[0], (9, 1)), y)):
        assert isinstance(backend.fit(*runs, rng=np.random.default_rng(0)).native, hetgpy.homGP)


@pytest.mark.parametrize("second", [Fixed(2.5), Parameter(bounds=(2.5, 4.0))])
def test_varying_noise_honours_fixed_and_bounded_lengthscales(second):
    options = {"kernel": k.RBF([Fixed(0.3), second]), "noise": "varying", "mean": "zero"}
    model = sh.fit(*scattered_runs(), backend="hetgpy", steps=20, **options)
    (learned,) = model.hyperparameters.values()
    assert isinstance(model.native, hetgpy.hetGP)
    assert list(learned["lengthscale"].values()) == pytest.approx([0.3, 2.5], rel=1e-9)
    assert learned["mean"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "matern52"}, "does not offer the kernel Matern52"),
        ({"mean": "linear"}, "does not offer a linear mean"),
        ({"noise": np.linspace(0.01, 0.02, 40)}, "does not offer row noise"),
        ({"steps": 5}, "add noise='varying'"),
        ({"noise": "varying", "kernel": k.RBF(variance=Fixed(1.0))}, "fixed or bounded kernel"),
        ({"noise": "varying", "kernel": k.ProductMatern32(isotropic=True)}, "isotropic"),
    ],
)
def test_refuses_what_hetgpy_cannot_express(options, message):
    with pytest.raises(sh.BackendError, match=message):
        sh.fit(*noisy_runs(40), backend="hetgpy", **options)
