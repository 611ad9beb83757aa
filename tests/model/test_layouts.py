"""Intervals and verdicts on runs laid out as engineers lay them out."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.stats import qmc

import surrogate_hub as sh

pytestmark = pytest.mark.filterwarnings("ignore:Predicting:surrogate_hub.SurrogateWarning")


def hypercube(n, d, seed=0):
    return qmc.LatinHypercube(d, rng=seed).random(n)


def grid(*levels):
    return np.array(list(itertools.product(*(np.linspace(0, 1, k) for k in levels))))


def sweep(settings, steps):
    return np.array([[*row, t] for row in settings for t in np.linspace(0, 1, steps)])


def one_at_a_time(d, steps, baseline=0.5):
    values = np.linspace(0, 1, steps)
    lines = [np.where(np.arange(d) == j, v, baseline) for j in range(d) for v in values]
    return np.unique(lines, axis=0)


def operating_line():
    x = hypercube(60, 3)
    x[:, 1] = x[:, 0] + np.random.default_rng(0).uniform(-0.08, 0.08, 60)
    return x


def clusters():
    return np.repeat(hypercube(9, 3), 8, axis=0) + np.random.default_rng(0).normal(0, 0.02, (72, 3))


def wave(u):
    return np.sin(6 * u[:, 0]) * (1 + u[:, 1]) + 2 * u[:, 1] ** 2


def curved(u):
    a, b, d, e, f = u.T
    return 10 + 3 * a + 2 * b + d + e * f + 2 * a * (1 - a)


def coupled(u):
    a, b, d = 2 * u.T - 1
    return a + 0.5 * b**2 + np.sin(d) + 0.6 * a * b


def decay(u):
    rate, frequency = 0.5 + 3 * u[:, 0], 3 + 8 * u[:, 1]
    return (1 + u[:, 2]) * np.exp(-rate * u[:, 3]) * np.cos(frequency * u[:, 3])


def engine(u):
    return u @ [30, 20, 40] + 9 * np.maximum(u[:, 1] - u[:, 0] - 0.15, 0)


def structure(x, y=None, **options):
    """Return a quick model, for what depends on the layout alone."""
    y = np.random.default_rng(0).random(len(x)) if y is None else y
    return sh.fit(x, y, backend="numpy", starts=1, **options)


def inside(x, count=600):
    return np.random.default_rng(1).uniform(x.min(axis=0), x.max(axis=0), (count, x.shape[1]))


LAYOUTS = {
    "grid": (grid(25, 3), wave, "the 25 levels of 'x1'"),
    "two levels": (grid(2, 2, 2, 2, 2), curved, "only two levels of 'x1'"),
    "one at a time": (one_at_a_time(3, 9), coupled, "one at a time"),
    "time courses": (sweep(hypercube(8, 3), 20), decay, "8 whole simulations"),
    "operating line": (operating_line(), engine, "combinations of 'x1', 'x2' were never run"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_intervals_hold_between_the_runs_and_the_verdict_does_not_flatter(name):
    x, response, said = LAYOUTS[name]
    model, new = sh.fit(x, response(x)), inside(x)
    scores, (lower, upper) = sh.validate(model, new, response(new)), model.predict(new).interval()
    assert scores.coverage >= 0.85
    assert np.mean(upper - lower) <= max(30 * scores.rmse, response(x).std())
    diagnostics = sh.diagnose(model)
    assert said in " ".join(str(diagnostics).split())
    assert diagnostics[0].verdict.grade != "good" or scores.rmse < 0.1 * response(new).std()


def test_counts_and_categories_have_nothing_between_their_values():
    u = hypercube(60, 4)
    x = pd.DataFrame({"a": u[:, 0], "b": u[:, 1], "pumps": 1 + (u[:, 2] > 0.5)})
    x["metal"] = np.where(u[:, 3] > 0.5, "iron", "zinc")
    model = sh.fit(x, np.sin(3 * x.a) + x.b * x.pumps + (x.metal == "iron"))
    verdict = sh.diagnose(model)[0].verdict
    assert (verdict.grade, verdict.advice) == ("good", ("Use it as it is.",))


@pytest.mark.parametrize("n", [12, 40, 300])
@pytest.mark.parametrize("d", [1, 3, 9])
def test_no_structure_is_found_in_independent_inputs(n, d):
    u = np.random.default_rng(n + d).random((n, d))
    for x in (u, hypercube(n, d), stats.norm.ppf(u), stats.lognorm(1).ppf(u), u.round(3)):
        model = structure(x[:40]).condition(x, u[:, 0]) if n > 40 else structure(x)
        assert (model.layout.groups, model.layout.holes) == (None, [])
        assert not model.extrapolates(x).any()


def ragged_sweeps():
    x = sweep(hypercube(7, 2), 9)
    x[:, 2] += np.random.default_rng(0).uniform(0, 0.1, len(x))
    return x


@pytest.mark.parametrize(
    ("x", "kind", "count"),
    [
        (sweep(hypercube(30, 3), 4), "simulations", 30),
        (ragged_sweeps(), "simulations", 7),
        (sweep(sweep(hypercube(5, 2), 4), 6), "simulations", 5),
        (clusters(), "clusters", 8),  # Two of the nine touch.
        (grid(6, 3, 3), "levels", 6),
    ],
)
def test_runs_that_belong_together_are_held_out_together(x, kind, count):
    groups = structure(np.random.default_rng(0).permutation(x)).layout.groups
    assert (groups.kind, groups.size) == (kind, count)
    assert structure(x, groups=False).layout.groups is None


def test_a_grid_is_held_out_along_the_input_that_it_resolves_worst():
    x = grid(8, 8)
    for j in (0, 1):
        assert structure(x, np.sin(9 * x[:, j]) + x[:, 1 - j]).layout.groups.inputs == [j]


def test_cross_validation_over_simulations_states_the_error_on_new_ones():
    x, new = sweep(hypercube(14, 3), 15), sweep(hypercube(60, 3, seed=1), 15)
    model = sh.fit(x, decay(x), backend="numpy")
    true = sh.validate(model, new, decay(new)).rmse
    assert true / 2 < sh.validate(model).rmse < 3 * true  # A fold has fewer simulations.
    assert sh.validate(sh.fit(x, decay(x), backend="numpy", groups=False)).rmse < true / 2


def test_further_points_of_a_simulation_that_was_run_keep_tight_intervals():
    x = sweep(designs := hypercube(8, 3), 20)
    model, between = sh.fit(x, decay(x)), sweep(designs, 37)
    scores = sh.validate(model, between, decay(between))
    assert scores.coverage > 0.85
    assert np.median(model.predict(between).std) < np.median(model.predict(inside(x)).std) / 20


def test_a_column_of_groups_is_no_input_unless_it_alone_tells_them_apart(tmp_path):
    x = pd.DataFrame(sweep(hypercube(6, 1), 8), columns=["load", "time"])
    y = np.sin(3 * x.load + x.time)
    for label in (np.repeat([*"abcdef"], 8), np.repeat([105, 3, 77, 9, 12, 50], 8)):
        model = sh.fit(x.assign(job=label), y, groups="job")
        assert model.inputs == ("load", "time") and "6 stated groups" in model.summary()
    assert structure(x, y, groups="load").inputs == ("load", "time")
    model.save(tmp_path / "model.npz")
    assert "6 stated groups" in sh.validate(sh.load(tmp_path / "model.npz")).method
    assert "7 stated groups" in model.condition(x[:8].assign(load=0.5), y[:8]).summary()


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2, 3], "each of the 12 runs"), ([1, 2] * 6, "3 or more"), ("job", "no column 'job'")],
)
def test_wrong_groups_are_named(groups, message):
    with pytest.raises(sh.SurrogateError, match=message):
        structure(hypercube(12, 2), groups=groups)


def test_combinations_that_were_never_run_extrapolate():
    assert_array_equal(
        structure(operating_line()).extrapolates([[0.5, 0.53, 0.1], [0.2, 0.8, 0.5], [2, 2, 0.5]]),
        [False, True, True],
    )
    mixture = structure(np.random.default_rng(0).dirichlet([1, 1, 1], 25).round(3))
    assert_array_equal(mixture.extrapolates([[0.33, 0.33, 0.33], [0.4, 0.4, 0.4]]), [False, True])

    u = hypercube(60, 2)
    is_polymer = u[:, 1] < 0.4
    x = pd.DataFrame({"T": 300 + np.where(is_polymer, 100, 600) * u[:, 0]})
    model = structure(x.assign(material=np.where(is_polymer, "polymer", "steel")))
    asked = pd.DataFrame({"T": [350, 800, 800], "material": ["polymer", "steel", "polymer"]})
    assert_array_equal(model.extrapolates(asked), [False, False, True])
    assert not model.outside_range(asked).any()
    with pytest.warns(sh.SurrogateWarning, match="unrun combinations of 'T', 'material'"):
        model.predict(asked)


def test_a_mixture_is_exact_on_its_plane_and_can_be_good():
    x, new = (np.random.default_rng(seed).dirichlet([1, 1, 1], 40) for seed in (0, 1))
    model = sh.fit(x, x @ [2, 3, 1] + 6 * x[:, 0] * x[:, 1])
    assert np.median(model.predict(new).std) < 1e-2 < model.predict([0.5, 0.5, 0.5]).std
    verdict = sh.diagnose(model)[0].verdict
    assert verdict.grade == "good" and "fixed relation" in str(verdict)


def test_sobol_intervals_allow_for_an_interaction_that_no_run_saw():
    x = one_at_a_time(3, 9)
    found = sh.sobol(sh.fit(x, coupled(x)), [(0, 1)] * 3, samples=1024)
    variances = np.array([1 / 3, 1 / 45, 0.5 - np.sin(2) / 4])
    total = (variances + np.array([0.04, 0.04, 0])) / (variances.sum() + 0.04)
    lower, upper = found.total_interval
    assert found.total[1] < total[1] / 2
    assert (lower <= total).all() and (total <= upper).all()


@pytest.mark.parametrize("name", ["two levels", "one at a time"])
def test_the_allowance_reaches_every_method_and_survives_saving(name, tmp_path):
    x, response, _ = LAYOUTS[name]
    model, new = sh.fit(x, response(x)), inside(x, 5)
    std = model.predict(new).latent_std
    assert_allclose(model.covariance(new).diagonal(), std**2, rtol=1e-3)
    assert_allclose(model.sample(new, 20_000).std(axis=0), std, rtol=0.15)
    step = 1e-5 * np.eye(x.shape[1])[0]
    change = model.predict(new + step).std - model.predict(new - step).std
    assert_allclose(model.gradient(new, "std")[:, 0], change / 2e-5, rtol=0.05, atol=0.02)
    model.save(tmp_path / "model.npz")
    assert_array_equal(sh.load(tmp_path / "model.npz").predict(new).latent_std, std)


def test_the_runs_that_the_verdict_asks_for_end_the_allowance():
    x = one_at_a_time(3, 9)
    more = sh.design([(0, 1)] * 3, 25, existing=x)
    before, new = sh.fit(x, coupled(x)), inside(x)
    after = before.condition(more, coupled(more))
    assert before.extrapolates(new).mean() > 0.5 > 10 * after.extrapolates(new).mean()
    assert after.predict(new).std.mean() < before.predict(new).std.mean() / 3


@pytest.mark.parametrize("seed", range(4))
def test_many_inputs_on_few_runs_leave_no_hole(seed):
    x = np.random.default_rng(seed).random((50, 33))
    assert not sh.fit(x, x[:, 0] + x[:, 1] ** 2, backend="numpy").layout.holes


@pytest.mark.parametrize("seed", range(4))
def test_an_input_that_is_mostly_at_one_value_leaves_no_hole_and_no_vast_interval(seed):
    x, new = np.split(np.random.default_rng(seed).random((550, 6)), [50])
    x[:, 0], new[:, 0] = (np.where(each[:, 0] < 0.85, -1, each[:, 0]) for each in (x, new))
    y = np.abs(x[:, 0] - 0.9) * x[:, 1] + np.sin(9 * x[:, 0]) + x[:, 2]
    model = sh.fit(x, y)
    assert not model.layout.holes
    assert model.predict(np.c_[np.linspace(-1, 0.9, 500), new[:, 1:]]).std.max() < 5 * np.ptp(y)
