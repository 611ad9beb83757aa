import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import pdist
from scipy.stats import qmc

import surrogate_hub as sh

MIXED = {
    "load": (50, 500),
    "gap": sh.Range(1e-6, 1e-2, log=True),
    "bolts": sh.Range(2, 5, integer=True),
    "metal": ["steel", "316L", "brass"],
    "wall": {1.5, 2.0},
    "heat": stats.norm(20, 3),
    "gravity": 9.81,
}


def fills_every_stratum(unit):
    strata = np.sort(np.floor(np.asarray(unit) * len(unit)).astype(int), axis=0)
    return (np.arange(len(unit)) == strata.T).all()


@pytest.mark.parametrize("method, count", [("lhs", 24), ("lhs", 3000), ("sobol", 32)])
def test_every_stratum_of_every_input_gets_one_run(method, count):
    x = sh.design([(-5, 10), (0, 15)], count, method=method)
    assert isinstance(x, np.ndarray) and fills_every_stratum((x - [-5, 0]) / 15)


def test_each_kind_of_input_is_even_on_its_own_scale():
    runs = sh.design(MIXED, 24)
    assert list(runs) == list(MIXED)
    assert fills_every_stratum((np.log10(runs[["gap"]]) + 6) / 4)
    assert fills_every_stratum(stats.norm(20, 3).cdf(runs[["heat"]]))
    assert runs["bolts"].dtype == np.int64
    assert runs["bolts"].value_counts().to_dict() == dict.fromkeys([2, 3, 4, 5], 6)
    assert runs["metal"].value_counts().to_dict() == dict.fromkeys(MIXED["metal"], 8)
    assert runs["wall"].value_counts().to_dict() == {1.5: 12, 2.0: 12}
    assert (runs["gravity"] == 9.81).all()


def test_the_seed_settles_the_design():
    pd.testing.assert_frame_equal(sh.design(MIXED, 9, seed=3), sh.design(MIXED, 9, seed=3))
    assert not sh.design(MIXED, 9, seed=3).equals(sh.design(MIXED, 9, seed=4))


def test_a_small_hypercube_is_more_even_than_a_random_one():
    random = [qmc.discrepancy(qmc.LatinHypercube(3, rng=s).random(30)) for s in range(30)]
    assert qmc.discrepancy(sh.design([(0, 1)] * 3, 30)) < min(random)


def test_a_doubled_hypercube_is_a_hypercube_whose_runs_keep_apart():
    first = sh.design([(0, 1)] * 3, 15)
    both = np.vstack([first, sh.design([(0, 1)] * 3, 15, existing=first)])
    assert fills_every_stratum(both) and pdist(both).min() > 0.1


def test_an_extension_keeps_levels_balanced_and_ignores_other_columns():
    first = sh.design(MIXED, 12).assign(stress=1.0)
    both = pd.concat([first, sh.design(MIXED, 12, existing=first)])
    assert set(both["metal"].value_counts()) == {8} and set(both["bolts"].value_counts()) == {6}


def test_an_extension_goes_where_widened_bounds_have_no_runs():
    first = sh.design([(0, 1)], 10)
    assert (sh.design([(0, 2)], 10, existing=first) > 1).all()


def test_a_sobol_design_is_continued():
    whole = sh.design([(0, 1)] * 4, 40, method="sobol")
    assert_allclose(sh.design([(0, 1)] * 4, 24, method="sobol", existing=whole[:16]), whole[16:])


@pytest.mark.parametrize("method", ["lhs", "sobol"])
def test_few_settings_are_each_run_once_before_any_twice(method):
    bounds = {"n": "1:4:int", "metal": "a,b,c"}
    first = sh.design(bounds, 7, method=method)
    assert not pd.concat([first, sh.design(bounds, 5, existing=first)]).duplicated().any()
    with pytest.warns(sh.SurrogateWarning, match="12 of the runs are repeats"):
        assert_array_equal(sh.design(bounds, 24, method=method).value_counts(), 2)


@pytest.mark.parametrize(
    "bounds, message",
    [
        ([], "bounds are empty"),
        ({}, "bounds are empty"),
        (None, "list or a dict"),
        ({"a": (2, 1)}, "'a'.*lower, 2, must be below the upper, 1"),
        ([(0, 1), (3, 3)], "'x2'.*must be below"),
        ({"a": (0, np.inf)}, "finite"),
        ({"a": sh.Range(0, 1, log=True)}, "above zero"),
        ({"a": []}, "'a'"),
        ({"a": set()}, "no value to choose"),
        ({"a": "1-20"}, "none of LOW:HIGH"),
        ({"a": "norm(5,0.2"}, "none of LOW:HIGH"),
        ({"a": "0,5:1,5"}, "none of LOW:HIGH"),
        ([0, 1, 2], "pair"),
    ],
)
def test_bad_bounds_are_named(bounds, message):
    with pytest.raises(sh.SurrogateError, match=message):
        sh.design(bounds, 5)


@pytest.mark.parametrize(
    "count, options, message",
    [(0, {}, "count"), (10**12, {}, "at most"), (5, {"method": "grid"}, "'lhs' or 'sobol'")],
)
def test_bad_options_are_named(count, options, message):
    with pytest.raises(sh.SurrogateError, match=message):
        sh.design([(0, 1)], count, **options)
