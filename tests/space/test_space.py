import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import surrogate_hub as sh
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.tables import InputSchema

SCHEMA = InputSchema(("load", "ribs", "alloy"), (None, None, ("1", "brass", "iron, cast")))
RUNS = np.array([[2.5, 1, 0], [7.5, 2, 1], [4.0, 3, 2]])
UNIT = np.tile([[0.1], [0.5], [0.9]], 3)


def values(name, stated):
    return InputSpace.around(SCHEMA, RUNS, {name: stated}).at(UNIT)[:, SCHEMA.names.index(name)]


def test_unstated_inputs_range_as_the_runs_do():
    space = InputSpace.around(SCHEMA, RUNS)
    assert_allclose(space.at(UNIT), [[3, 1, 0], [5, 2, 1], [7, 3, 2]])
    assert space.assumed == SCHEMA.names


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        ([(0, 10), [0, 10], np.array([0, 10]), "0:10", stats.Uniform(a=0, b=10)], [1, 5, 9]),
        ([sh.Range(1, 1e10, log=True), "1:1e10:log", stats.loguniform(1, 1e10)], [10, 1e5, 1e9]),
        (
            [sh.Range(1, 3, integer=True), "1:3:int", {3, 1, 2}, "3,1,2", stats.randint(1, 4)],
            [1, 2, 3],
        ),
        ([stats.norm(5, 2), "norm(5, 2)", "norm(loc=5, scale=2)"], [2.436897, 5, 7.563103]),
        ([-4, "-4"], [-4, -4, -4]),
        ([{1: 0.6, 8: 0.4}], [1, 1, 8]),
    ],
)
def test_every_way_to_state_a_number(forms, expected):
    for form in forms:
        assert_allclose(values("load", form), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ("iron, cast", [2, 2, 2]),
        ("Brass,1", [0, 1, 1]),
        ([1, "brass"], [0, 1, 1]),
        ({"brass": 4, 1: 0}, [1, 1, 1]),
    ],
)
def test_every_way_to_state_a_category(stated, expected):
    assert_allclose(values("alloy", stated), expected)


def test_bounds_in_order():
    space = InputSpace.around(SCHEMA, RUNS, [(0, 10), 2, "brass"])
    assert_allclose(space.at(UNIT)[0], [1, 2, 1])
    with pytest.raises(sh.SurrogateError, match="each of the 3 inputs"):
        InputSpace.around(SCHEMA, RUNS, [(0, 10), (1, 2)])


@pytest.mark.parametrize(
    ("name", "stated", "cause"),
    [
        ("load", (3, 1), "must be below"),
        ("load", (1, 1), "must be below"),
        ("load", (0, np.inf), "finite"),
        ("load", np.nan, "finite"),
        ("load", (1, 2, 3), "expected"),
        ("load", None, "expected"),
        ("load", "0:5:log", "above zero"),
        ("load", "0.5:5:int", "whole"),
        ("load", "1..5", "is none of"),
        ("load", "describe(1)", "is none of"),
        ("load", stats.norm(0, -1), "not a valid distribution"),
        ("load", stats.norm([0, 1], 1), "not a valid distribution"),
        ("load", stats.gamma, "no quantiles"),
        ("load", {1: -1, 2: 2}, "not probabilities"),
        ("alloy", "tin", "without 'tin'"),
        ("alloy", [], "no value"),
        ("laod", (0, 1), "Did you mean 'load'"),
    ],
)
def test_bad_bounds_are_refused_with_the_name(name, stated, cause):
    with pytest.raises(sh.SurrogateError, match=f"'{name}'.*{cause}") as error:
        values(name, stated)
    assert "\n" not in str(error.value)
