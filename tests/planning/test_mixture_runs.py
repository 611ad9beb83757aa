import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import surrogate_hub as sh
from surrogate_hub.cli import main

PARTS = ["a", "b", "c"]
BOUNDS = {"a": (0, 1), "heat": (300, 400), "b": (0, 1), "c": (0, 1)}


def strength(a, b, c, heat):
    """Highest, at 4.042, where a = 5/12, b = 7/12 and heat = 350."""
    return 2 * a + 3 * b + c + 6 * a * b - ((heat - 350) / 100) ** 2


def runs(count=25, total=1):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(total * rng.dirichlet([1, 1, 1], count), columns=PARTS).round(3)
    x.insert(1, "heat", rng.uniform(300, 400, count))
    return x, strength(**x[PARTS] / total, heat=x.heat)


@pytest.fixture(scope="module")
def model():
    return sh.fit(*runs(), backend="numpy")


@pytest.mark.parametrize("bounds", [None, BOUNDS, {"a": 0.2, "b": "0.01:0.7:log"}, {"a": {0, 0.5}}])
@pytest.mark.parametrize("goal", [{}, {"goal": "maximize"}, {"goal": "threshold", "threshold": 3}])
def test_new_runs_keep_the_sum(model, bounds, goal):
    new = sh.suggest(model, bounds, 4, **goal)
    assert len(new.drop_duplicates()) == 4 and (new[PARTS] >= 0).all(axis=None)
    assert_allclose(new[PARTS].sum(axis=1), 1, rtol=1e-9)


def test_the_optimum_on_an_edge_is_found_unless_the_sum_is_freed(model):
    new = sh.suggest(model, BOUNDS, goal="maximize")
    assert_allclose(new[PARTS], [[5 / 12, 7 / 12, 0]], atol=0.03)
    assert sh.suggest(model, BOUNDS, goal="maximize", mixture=False)[PARTS].sum(axis=None) > 1.2


@pytest.mark.parametrize("step", ["0:100:int", set(range(0, 101, 10))])
@pytest.mark.parametrize("goal", ["learn", "maximize"])
def test_whole_percentages_keep_it_too(step, goal):
    model = sh.fit(*runs(total=100), backend="numpy")
    new = sh.suggest(model, dict.fromkeys(PARTS, step) | {"heat": 350}, 5, goal=goal)[PARTS]
    assert (new.sum(axis=1) == 100).all() and (new % 1 == 0).all(axis=None) and len(new) == 5


@pytest.mark.parametrize("each", [(0.4, 1), (0, 0.3), {0.2, 0.5}])
def test_bounds_that_cannot_meet_the_sum_are_refused(model, each):
    with pytest.raises(sh.SurrogateError, match="'a', 'b', 'c' sum to 1, but no values within"):
        sh.suggest(model, dict.fromkeys(PARTS, each))


def test_the_command_keeps_it_and_says_so(tmp_path):
    x, y = runs()
    x.assign(y=y).to_csv(path := tmp_path / "runs.csv", index=False)
    line = ["suggest", str(path), "-y", "y", "--goal", "maximize", "-n", "3"]
    kept, freed = (CliRunner().invoke(main, line + more) for more in ([], ["--no-mixture"]))
    assert "'a', 'b', 'c' sum to 1" in kept.stderr
    assert_allclose(pd.read_csv(io.StringIO(kept.stdout))[PARTS].sum(axis=1), 1)
    assert pd.read_csv(io.StringIO(freed.stdout))[PARTS].sum(axis=1).max() > 1.1


def test_a_resumed_loop_keeps_it_even_in_the_rest_of_its_first_design(tmp_path):
    x, y = runs(7)
    x.assign(y=y).to_csv(path := tmp_path / "runs.csv", index=False)
    new = sh.loop(strength, BOUNDS, 20, path, goal="maximize", output="y").runs[7:]
    assert_allclose(new[PARTS].sum(axis=1), 1, rtol=1e-9)
    assert new["y"].max() > 4.03
