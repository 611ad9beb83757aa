"""Each thing that a fit can choose gives the model's numbers, in onnxruntime and in C."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from samples import bump, mixed_frames, noisy_runs, smooth

import surrogate_hub as sh
from surrogate_hub import kernels as k

X, Y = noisy_runs(50)


@dataclass(frozen=True, repr=False)
class Cauchy(k.Radial):
    power: object = None

    def correlation(self, r, power):
        return (1 + r**2) ** -power


def exact(y=Y, **options):
    return sh.fit(X, y, backend="numpy", **options)


def grid():
    x = np.array([*product([0.1, 0.3, 0.6, 1.0], [0.0, 0.4, 0.5, 0.9], [0.0, 1.0])])
    return sh.fit(x, smooth(x) + x[:, 2])


def operating_line():
    x = X[:, :1] + 0.05 * X * [0, 1]
    return sh.fit(x, smooth(x))


def time_courses():
    x = np.array([[*design, t] for design in X[:14] for t in np.linspace(0, 1, 6)])
    return sh.fit(x, smooth(x) * (1 + x[:, 2]))


def wild_run():
    with pytest.warns(sh.SurrogateWarning, match="outliers"):
        return sh.fit(X, smooth(X) + 30 * (np.arange(len(X)) == 7))


def decades():
    x = 10 ** (3 * X)
    return sh.fit(x, x[:, 0] ** 1.5 / x[:, 1] * np.exp(0.2 * Y))


def fanning():
    x, _ = noisy_runs(160)
    noise = np.random.default_rng(1).standard_normal(160) * 0.02 * np.exp(3 * x[:, 0])
    return sh.fit(x, smooth(x) + noise, noise="varying")


def adjoint(**options):
    x = X[:16]
    slopes = np.column_stack([smooth(x + h) - smooth(x - h) for h in 1e-6 * np.eye(2)]) / 2e-6
    slopes[::3, 0] = np.nan
    return sh.fit(x, smooth(x), gradients=slopes, **options)


def curves():
    """A decay on the log scale with noise, beside a scalar."""
    noise = 0.02 * np.random.default_rng(2).standard_normal((30, 20))
    decay = np.exp(-np.linspace(0, 5, 20) * (1 + X[:30, :1]) + 3 * X[:30, 1:] + noise)
    return sh.fit(X[:30], {"decay": decay, "peak": Y[:30] + 3}, backend="numpy", log=True)


def moving_front():
    t = np.linspace(0, 1, 80)
    place = 0.5 + 0.25 * np.sin(6 * X[:30, :1] + 2 * X[:30, 1:]) + 0.005 * Y[:30, None]
    front = np.tanh((t - place) / (0.015 + 0.02 * X[:30, 1:]))
    return sh.fit(X[:30], {"front": front}, backend="numpy")


def moving_spot():
    down, across = np.meshgrid(np.linspace(0, 1, 26), np.linspace(0, 1, 22), indexing="ij")
    a, b = 0.2 + 0.6 * X[:30].T[:, :, None, None]
    return sh.fit(X[:30], np.exp(-((down - a) ** 2 + (across - b) ** 2) / 0.01), backend="numpy")


def related():
    x = np.random.default_rng(0).random((70, 5))
    load = x[:, 0] * x[:, 1] + x[:, 2] ** 2 + np.sin(2 * x[:, 3]) * x[:, 4]
    return sh.fit(x, {"damage": np.sin(6 * load) + 0.3 * x[:, 0], "load": load})


def meshes(counts, y, **options):
    """Nested runs at each level, whose bias falls as the mesh is refined."""
    x = np.vstack([X[:count] for count in counts])
    level = np.repeat(range(len(counts)), counts)
    bias = (len(counts) - 1 - level) * 0.2 * (x[:, 0] - x[:, 1] ** 2)
    runs = pd.DataFrame(x, columns=["a", "b"]).assign(mesh=[f"m{each}" for each in level])
    return sh.fit(runs, y(x, bias), fidelity={"mesh": list(runs.mesh.unique())}, **options)


def rough(x, bias):
    return np.exp(smooth(x) + bias + 0.05 * np.sin(900 * x[:, 0]))


def unrelated(x, bias):
    return np.where(bias == 0, np.abs(x[:, 0] - x[:, 1]) + (x[:, 0] > 0.5), np.sin(9 * x[:, 1]))


def waves(x, bias):
    return {"wave": np.sin(np.linspace(0, 3, 12) * (1 + x[:, :1]) + x[:, 1:]) + bias[:, None]}


def alignment(model):
    return model.only([0, 1]).emulator.blocks[0].emulator.decoder.alignment


def part(model):
    return model.parts[0]


def doubts(model):
    return {type(each).__name__ for each in part(model).discrepancies}


# Each fit, and what shows that it has the thing that it is here for.
CASES = {
    "categories and two outputs": (lambda: sh.fit(*mixed_frames()), lambda m: any(m.logged)),
    "no noise": (lambda: exact(smooth(X)), lambda m: m.predict(X).std.max() < 1e-3),
    "composed": (
        lambda: exact(kernel=k.Periodic(inputs=0) * k.Matern12() + k.Linear(), starts=1),
        None,
    ),
    "other kernels": (
        lambda: exact(
            kernel=k.ProductMatern52() + k.RationalQuadratic(isotropic=True) + Cauchy(inputs=1),
            starts=1,
        ),
        None,
    ),
    "short lengthscales": (lambda: exact(kernel=k.Matern32(sh.Fixed(0.02)), mean="zero"), None),
    "linear mean": (lambda: sh.fit(X, Y, mean="linear"), None),
    "noise by row": (lambda: exact(noise=0.01 * (1 + X[:, 0])), lambda m: part(m).log_noise),
    "varying noise": (fanning, lambda m: part(m).posterior.field),
    "constant": (
        lambda: exact(pd.DataFrame({"level": 2.0, "y": Y})),
        lambda m: part(m).is_constant,
    ),
    "only constant": (lambda: exact(np.full(50, 3.0)), None),
    "huge units": (lambda: exact(1e180 * Y), None),
    "tiny units": (lambda: exact(1e-60 * Y), None),
    "floor": (
        lambda: sh.fit(X, np.maximum(smooth(X), 0.2)),
        lambda m: part(m).transform.low == 0.2,
    ),
    "log under a ceiling": (
        lambda: sh.fit(X, np.minimum(np.exp(2 * Y), 20), log=True, output_bounds=(None, 20)),
        lambda m: part(m).transform.is_logarithmic and part(m).tails,
    ),
    "pass or fail": (lambda: sh.fit(X, Y > 0.5), lambda m: part(m).transform.is_two_valued),
    "decades": (decades, lambda m: part(m).encoding.log_warps and "NearShift" in doubts(m)),
    "gradients": (adjoint, lambda m: "Enhanced" in type(part(m).posterior).__name__),
    "gradients, one GP": (
        lambda: adjoint(backend="numpy", kernel=k.Matern32() + k.RBF(), mean="linear", starts=1),
        None,
    ),
    "curves": (curves, lambda m: m.fields and m.logged[0]),
    "moving front": (moving_front, alignment),
    "moving spot": (moving_spot, alignment),
    "part of a field": (lambda: case("moving front")[0].only([50, 30]), None),
    "related outputs": (related, lambda m: "borrows from" in m.summary()),
    "three fidelities": (lambda: meshes([50, 30, 8], rough, backend="numpy", log=True), None),
    "a misleading fidelity": (
        lambda: meshes([50, 45], unrelated, backend="numpy"),
        lambda m: len(m.emulator.members) > 1,
    ),
    "fidelities of a curve": (lambda: meshes([30, 8], waves, backend="numpy"), lambda m: m.fields),
    "grid": (grid, lambda m: "BetweenLevels" in doubts(m)),
    "operating line": (operating_line, lambda m: "InHole" in doubts(m)),
    "time courses": (time_courses, lambda m: part(m).calibration.seen),
    "wild run": (wild_run, lambda m: "NearOutlier" in doubts(m)),
}


@cache
def case(name):
    """Return the model, rows at, among and beyond its runs, and its median, mean and std there."""
    fit, has_it = CASES[name]
    model, rng = fit(), np.random.default_rng(5)
    assert has_it is None or has_it(model)
    runs = model.runs.x
    low, high = runs.min(axis=0), runs.max(axis=0)
    new = rng.uniform(low, high + 0.3 * (high - low), (30, len(low)))
    is_category = [levels is not None for levels in model.schema.levels]
    x = np.vstack([runs[:10], np.where(is_category, runs[rng.integers(len(runs), size=30)], new)])
    p = model.predict_checked(x)
    return model, x, np.reshape([p.median, p.mean, p.std], (3, len(x), -1))


def require_same(actual, expected, model):
    spread = np.ptp(model.runs.y, axis=0) / 4
    scale = np.maximum(spread.max() if model.fields else spread, np.abs(expected))
    assert np.shape(actual) == expected.shape
    assert (np.abs(actual - expected) <= 1e-6 * scale).all()


@pytest.mark.parametrize("name", CASES)
def test_in_onnxruntime(name, in_onnx):
    model, x, expected = case(name)
    require_same(in_onnx(model).run(["median", "mean", "std"], {"x": x}), expected, model)


# These take long to compile, and have no operation that the others lack.
LONG = {"moving spot", "three fidelities", "part of a field", "related outputs", "decades"}


@pytest.mark.parametrize("name", [name for name in CASES if name not in LONG])
def test_in_c(name, compiled):
    model, x, expected = case(name)
    library = compiled(model, uncertainty=True)
    status, values = library.call("wing_uncertainty", x, 3)
    require_same(values, expected, model)
    require_same(library.call("wing_predict", x, 1)[1], expected[:1], model)
    assert list(status) == list(model.extrapolates(model.schema.decode(x)))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sklearn", "vecchia"])
def test_another_backends_exact_gp(backend, in_onnx):
    if backend != "vecchia":
        pytest.importorskip(backend)
    model = sh.fit(X, Y, backend=backend)
    p = model.predict(X[::-1] * [0.9, 0.8] + 0.05)
    actual = in_onnx(model).run(None, {"x": X[::-1] * [0.9, 0.8] + 0.05})
    require_same(actual, np.array([p.median, p.mean, p.std])[..., None], model)


def test_a_fit_that_is_ruled_by_its_own_rounding_is_still_exported(in_onnx):
    """The front's place is linear, so its GP is nearly singular, and the front is steep."""
    front = np.tanh((np.linspace(0, 1, 80) - 0.2 - 0.6 * X[:30, :1]) / (0.015 + 0.02 * X[:30, 1:]))
    model = sh.fit(X[:30], {"front": front}, backend="numpy")
    assert alignment(model).stretches
    np.testing.assert_allclose(in_onnx(model).run(None, {"x": X})[0], model(X), atol=1e-4)


class Line:
    def fit(self, x, y, *, rng, noise_variance=None):
        fitted = type(self)()
        fitted.slopes = np.linalg.lstsq(x, y)[0]
        return fitted

    def predict(self, x):
        return sh.Moments(x @ self.slopes, 0.1 * (x**2).sum(axis=1), np.full(len(x), 0.5))


class DescribedLine(Line):
    describe = Line.predict


class WrongLine(Line):
    def describe(self, x):
        return self.predict(x * (1 + 1e-4))


class BranchingLine(Line):
    def describe(self, x):
        return self.predict(x if x[:, 0] > 0 else -x)


def test_a_backend_of_ones_own_describes_itself_in_numpy(compiled):
    model = sh.fit(X, Y, backend=DescribedLine)
    _, values = compiled(model, uncertainty=True).call("wing_uncertainty", X, 3)
    np.testing.assert_allclose(values[2, :, 0], model.predict(X).std)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backend": "numpy", "kernel": k.Custom(bump)}, "kernel bump is Python code"),
        ({"backend": "vecchia", "neighbours": 5}, "nearest neighbours"),
        ({"backend": Line}, "Line.*export"),
        ({"backend": WrongLine}, "the median of 'y' would be"),
        ({"backend": BranchingLine}, "cannot branch"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name_and_costs_no_file(options, cause, tmp_path):
    (path := tmp_path / "model.c").write_text("old")
    with pytest.raises(sh.SurrogateError, match=cause):
        sh.fit(X, Y, **options).export(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
