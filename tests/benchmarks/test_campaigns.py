"""The cells in which a method chooses its own runs."""

import base64
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import ttest_rel
from surrogate_hub_benchmarks import campaign
from surrogate_hub_benchmarks.cell import Cell
from surrogate_hub_benchmarks.methods import Method
from surrogate_hub_benchmarks.planners import BotorchImprovement, Conclusion, HetgpyImspe
from surrogate_hub_benchmarks.problems import catalogue, simulators
from surrogate_hub_benchmarks.report import write_report
from surrogate_hub_benchmarks.report.tables import tables_of
from surrogate_hub_benchmarks.results import Results
from surrogate_hub_benchmarks.view import View

import surrogate_hub as sh

PROBLEMS = catalogue()[0]
NOISY = "minimize-hartmann-3d-noisy"


def measure(problem, size, method, seed=0):
    found, problem = {}, PROBLEMS[problem]
    cell = Cell("g", problem.name, size, seed, method, task=problem.task)
    campaign.measure(cell, tuple(problem.draw(size, seed)), lambda **more: found.update(more))
    return found


class Scripted(Method):
    """Runs the setting in its options each time, keeps what it saw, and recommends run 2."""

    def planner(self, goal, seed, is_noisy):
        return self

    def choose(self, x, y, left):
        return np.array(self.options["at"])

    def conclude(self, x, y):
        self.options["runs"] = x, y
        return Conclusion(lambda new: simulators.franke(new) + 0.25, lambda: x[[2]])


def scripted(*at):
    return Scripted("m", "backend", "numpy", {"at": at})


@pytest.mark.parametrize(
    ("name", "where", "published"),
    [
        ("minimize-branin", [(np.pi + 5) / 15, 2.275 / 15], 0.397887),
        ("minimize-branin", [(5 - np.pi) / 15, 12.275 / 15], 0.397887),
        (NOISY, [0.114614, 0.555649, 0.852547], -3.86278),
        (
            "minimize-hartmann-6d",
            [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573],
            -3.32237,
        ),
    ],
)
def test_a_minimum_is_the_published_one_and_exact_enough_for_small_regrets(name, where, published):
    simulator = PROBLEMS[name].draw(99, 0).simulator
    assert_allclose(simulator.mean(np.array([where])), published, atol=5e-6)  # Its printed digits.
    polished = minimize(lambda x: simulator.mean(x[None])[0], where, tol=1e-12)
    assert_allclose(simulator.minimum, polished.fun, rtol=0, atol=1e-10)


def test_the_functions_to_learn_have_their_known_values():
    assert_allclose(simulators.forrester(np.array([[0.75725]])), -6.02074, atol=5e-6)
    dip = (np.array([[-(0.5**0.5), 0]]) + 2) / 8
    assert_allclose(simulators.gramacy_lee(dip), -((2 * np.e) ** -0.5))
    assert_allclose(simulators.franke(np.array([[0, 0], [1, 1]])), [0.76642, 0.03587], atol=5e-6)


def test_methods_share_their_first_runs_and_their_noise_and_another_seed_changes_both():
    def seen(at, seed):
        measure(NOISY, 11, method := scripted([at] * 3), seed)
        x, y = method.options["runs"]
        return x, y - simulators.hartmann(x)

    (x, noise), (x_other, same), (x_later, later) = seen(0.2, 0), seen(0.7, 0), seen(0.2, 1)
    assert_array_equal(x[:8], x_other[:8])
    assert_allclose(noise, same, atol=1e-12)
    assert len(set(noise)) == 11
    assert not np.isin(x[:8], x_later).any()
    assert not np.isin(noise, later).any()


def test_regret_is_at_the_best_run_or_under_noise_at_the_one_recommended():
    assert measure("minimize-branin", 7, scripted([(np.pi + 5) / 15, 2.275 / 15]))["regret"] < 1e-12
    found = measure(NOISY, 9, method := scripted([0.114614, 0.555649, 0.852547]))
    truth = simulators.hartmann(method.options["runs"][0])
    assert found["regret"] == pytest.approx(truth[2] + 3.86278, abs=1e-5)


def test_the_error_of_learning_is_against_the_mean_without_noise():
    found = measure("learn-franke-noisy", 43, scripted([0.5, 0.5]))
    assert (found["rmse"], found["n"], found["settings"]) == (pytest.approx(0.25), 43, 21)


@pytest.mark.parametrize("at", [[[0.5, 1.5]], [[0.5, np.nan]], [[0.5, 0.5]] * 2])
def test_a_method_may_leave_neither_the_bounds_nor_the_budget(at):
    with pytest.raises(ValueError, match="it chose"):
        measure("minimize-branin", 7, scripted(*at))


def test_a_final_model_that_predicts_nan_fails_its_cell(monkeypatch):
    monkeypatch.setattr(Scripted, "conclude", lambda *_: Conclusion(lambda new: np.nan, None))
    with pytest.raises(ArithmeticError, match="its rmse is nan"):
        measure("learn-franke-noisy", 41, scripted([0.5, 0.5]))


def test_a_problem_that_cannot_start_is_a_row_with_its_reason(bench, props):
    bench(
        "s.toml", "problems=['nameless', 'minimize-branin']\nmethods=['numpy']\nsizes=[6]\nseeds=1"
    )
    nameless, short = Results.load(Path("bench-results/s.json")).rows
    assert "lambda" in nameless["reason"]
    assert "starts from 6 runs, so its size must be larger" in short["reason"]


@pytest.mark.parametrize(
    "options, kernel", [({"kernel": "matern32"}, "matern32"), ({"by_goal": True}, "median")]
)
def test_a_backend_fits_once_a_batch_with_its_options_and_keeps_to_the_budget(
    monkeypatch, options, kernel
):
    fits, fit = [], sh.fit
    monkeypatch.setattr(
        "surrogate_hub.planning.modelling.fit",
        lambda x, y, **given: (
            fits.append((len(y), given.get("kernel") or given["log"])) or fit(x, y, **given)
        ),
    )
    method = Method("m", "backend", "numpy", {"batch": 3, **options})
    assert measure(NOISY, 13, method)["regret"] < 3.9
    assert fits == [(8, kernel), (11, kernel), (13, kernel)]


def test_cells_choose_runs_in_their_own_process_and_one_seed_can_be_redone(bench):
    suite = """problems = ["learn-gramacy-lee"]\nsizes = [17]\nseeds = 2\ntimed_seeds = 1
    methods = ["numpy", "twice"]\nmethod.twice = { backend = "numpy", hypercube = 2 }"""
    assert "Chosen runs against each peer" in bench("s.toml --seed 1", suite).stdout
    chosen, fixed = Results.load(Path("bench-results/s.json")).rows
    assert [(r["n"], r["timing"], "step_s" in r) for r in (chosen, fixed)] == [
        (17, "none", True),
        (34, "none", False),
    ]
    x, x_test = (
        sh.design([(0, 1)] * 2, 34, seed=1),
        PROBLEMS["learn-gramacy-lee"].draw(17, 1).x_test,
    )
    model = sh.fit(x, simulators.gramacy_lee(x), backend="numpy", seed=1)
    errors = model.predict(x_test).mean - simulators.gramacy_lee(x_test)
    assert fixed["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert bench("s.toml --seed 0 --only twice --redo").stderr.startswith("[1/1]")
    first, *rest = Results.load(Path("bench-results/s.json")).rows
    assert (first["timing"], rest) == ("full", [chosen, fixed])


@pytest.mark.parametrize("acquisition", ["logei", "lognei"])
def test_botorch_steps_towards_the_minimum_and_recommends_the_lowest_run(acquisition):
    pytest.importorskip("botorch")
    x = np.array([[0.0], [0.1], [0.2], [0.45], [0.6], [0.8], [1.0]])
    y, planner = (x[:, 0] - 0.3) ** 2, BotorchImprovement(0, True, acquisition=acquisition)
    assert_allclose(planner.choose(x, y, 1), [[0.3]], atol=0.05)
    assert_array_equal(planner.conclude(x, y).best(), [[0.2]])


@pytest.mark.filterwarnings("ignore:Very small noise")
def test_botorch_is_told_when_there_is_no_noise():
    pytest.importorskip("botorch")
    x = np.random.default_rng(0).random((12, 2))
    y = simulators.branin(x)
    told, untold = (
        np.abs(BotorchImprovement(0, is_noisy).conclude(x, y).mean(x) - y).max() / y.std()
        for is_noisy in (False, True)
    )
    assert told < 1e-3 < untold


def test_hetgpy_keeps_each_output_with_its_setting_when_it_replicates():
    pytest.importorskip("hetgpy")
    simulator, x, _ = PROBLEMS["learn-forrester-noisy"].draw(99, 0)
    x = np.vstack([x, [[0.5]], x[[14]]])
    y = simulator.run(x, np.random.default_rng(0).standard_normal(22))
    planner = HetgpyImspe(0, True, refit_every=0)
    for count in (20, 21, 22):
        assert planner.choose(x[:count], y[:count], 1).shape == (1, 1)
    model = planner.model
    held = zip(model.X0[:, 0].repeat(model.mult), model.Z, strict=True)
    assert sorted(held) == sorted(zip(x[:, 0], y, strict=True))


def rows(method, errors, seconds=1.0, kind="backend", name="numpy", **options):
    """Only the first seed is timed."""
    cell = {"group": "g", "problem": "p", "size": 10, "task": "learn", "method": method, "n": 10}
    cell |= {"kind": kind, "name": name, "options": options, "threads": 1, "status": "ok"}
    return [
        cell
        | {"seed": seed, "rmse": error, "timing": "none" if seed else "first"}
        | {"step_s": 99.0 if seed else seconds, "total_s": 99.0 if seed else seconds**2}
        for seed, error in enumerate(errors)
    ]


RESULTS = Results(
    "s",
    "",
    [
        *rows("ours", [1.0, 2.0, 30.0, 40.0], batch=2),
        *rows("peer", [3.0, 6.0, 9.0], seconds=5.0, kind="baseline"),
        *rows("fixed", [1.0] * 4, hypercube=2),
        *rows("fixed, otherwise", [1.0], hypercube=2, kernel="matern12"),
        *rows("fixed, by another", [1.0], name="auto", hypercube=2),
    ],
)


def test_gains_are_paired_by_seed_and_times_come_from_timed_seeds():
    outcomes, gains = tables_of(RESULTS, View())
    assert " ".join(outcomes.rows[0]) == "p ours RMSE 10 4 16.0 1.75 32.5 40.0 2.50 1.00 1.00"
    assert gains.rows == [
        ["p", "ours", "peer", "1.39", "–", "2 of 3", "5.00"],  # The cube root of 3 * 3 * 0.3.
        ["p", "ours", "fixed", "0.143", "–", "0 of 4", "1.00"],
    ]
    assert {row[2] for row in tables_of(RESULTS, View("ours"))[1].rows} == {"ours"}


def test_regrets_are_compared_by_their_paired_difference_and_never_by_a_ratio():
    ours, theirs = [1e-9, 2, 1e-9, 1, 3], [1.0, 4, 2, 1, 4]
    both = [*rows("ours", ours), *rows("peer", theirs, kind="baseline")]
    both = [row | {"task": "minimize", "regret": row["rmse"]} for row in both]
    low, high = ttest_rel(theirs, ours).confidence_interval()
    (row,) = tables_of(Results("s", "", both), View())[1].rows
    assert row[3:6] == ["–", f"1.20 [{low:.3f}, {high:.2f}]", "4 of 5"]


def test_the_page_draws_each_methods_errors():
    write_report([RESULTS], Path("r.html"), View())
    (image,) = re.findall(r'base64,([^"]+)', Path("r.html").read_text("utf-8"))
    svg = base64.b64decode(image).decode()
    assert all(text in svg for text in ("RMSE by seed", "p, 10 runs", "fixed, by another"))
