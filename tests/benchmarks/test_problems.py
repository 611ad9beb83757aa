import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from surrogate_hub_benchmarks.problems import catalogue, formulas

PROBLEMS = {name: each for name, each in catalogue()[0].items() if each.task == "fit"}


@pytest.fixture
def draw(request):
    def draw(name, size, seed):
        problem = PROBLEMS[name]
        for module in problem.requires:
            pytest.importorskip(module)
        paths = [request.getfixturevalue("shared") / "data" / file for file in problem.files]
        return problem.draw(size, seed, *paths)

    return draw


def settings(x):
    return set(map(tuple, x))


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_seed_fixes_the_runs_and_another_changes_them(draw, name):
    size = PROBLEMS[name].size if name.startswith("layout-") else 40
    first, again, other = (draw(name, size, seed) for seed in (1, 1, 2))
    size = len(first.y) if name == "response-margin" else size  # It keeps only the safe runs.
    assert first.x.shape == (size, first.x_test.shape[1])
    assert first.y.shape == (size,)
    for part, same in zip(first, again, strict=True):
        assert np.isfinite(part).all()
        assert_array_equal(part, same)
    varied = "x_test" if name.startswith("layout-") else "x"  # A grid is the same for every seed.
    assert settings(getattr(first, varied)) != settings(getattr(other, varied))
    if name not in ("concrete", "protein"):  # These tables repeat some of their own rows.
        assert not settings(first.x) & settings(first.x_test)


@pytest.mark.parametrize("name", [n for n in PROBLEMS if n.startswith(("layout-", "response-"))])
def test_new_points_of_layouts_and_responses_lie_inside_the_runs_ranges(draw, name):
    x, _, new, _ = draw(name, PROBLEMS[name].size, 0)
    assert ((x.min(axis=0) <= new) & (new <= x.max(axis=0))).all()


def test_only_the_training_runs_are_spoiled_and_only_test_runs_have_no_margin(draw):
    coded, margin = draw("response-failure-code", 75, 0), draw("response-margin", 60, 0)
    assert (list(coded.y[coded.y < 10]), coded.y_test.min() > 10) == ([-999], True)
    assert margin.y_test.min() < 0 < margin.y.min()


@pytest.mark.parametrize(
    ("name", "inputs", "runs"),
    [
        *(("bwr-core-k-eff", 9, 2000), ("rod-ejection-power", 4, 2000), ("truss-weight", 6, 994)),
        *(("atrial-cell-rt90", 18, 1350), ("genie-climate-sat", 33, 906)),
        *(("rat-heart-tau", 16, 200 + 260), ("al5083-flyer-last", 11, 1000)),
    ],
)
def test_a_real_simulator_has_the_inputs_and_the_runs_that_its_source_states(
    draw, name, inputs, runs
):
    split = draw(name, 200, 0)
    assert split.x.shape == (200, inputs)
    assert len(split.y) + len(split.y_test) == runs


def test_branin_has_its_published_minimum():
    # 0.397887 at (pi, 2.275). The rescaled form leaves out the +10.
    value = formulas.branin(np.array([[np.pi, 2.275]]) / 15)
    assert_allclose(value * 51.95 + 44.81 + 10, 0.397887, atol=5e-7)


def test_seed_0_of_the_autoinjector_is_its_first_rows_on_the_log_scale(draw, shared):
    path = shared / "data/autoinjector/training_data.xlsx"
    table = pd.read_excel(path, nrows=50, index_col=0, engine="calamine")
    split = draw("autoinjector-log-time", 50, 0)
    assert_allclose(split.x, table.iloc[:, :10])
    assert_allclose(split.y, np.log(table["Injection time (s)"]))
    assert len(split.y_test) == 500


def test_folds_test_every_run_once_and_small_tables_keep_a_quarter_back(draw):
    assert sum(len(draw("mcycle", 999, seed).y_test) for seed in range(10)) == 133
    assert draw("kin40k", 50_000, 0).x.shape == (36_000, 8)
    assert [len(part) for part in draw("yacht", 500, 0)] == [231, 231, 77, 77]
