import itertools

import numpy as np
import pytest
from scipy.special import ndtri

from surrogate_hub.cli.roles import choose_inputs, resolve
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import as_table, read_table


@pytest.fixture(scope="module")
def autoinjector(shared):
    return read_table(shared / "data/autoinjector/training_data.xlsx")


def refused(table, outputs=("y",)):
    """Return the column that the message doubts, if there is one."""
    try:
        choose_inputs(as_table(table, "runs"), [], outputs, [])
    except SurrogateError as error:
        message = str(error)
        assert "-x NAME" in message
        assert "--ignore" not in message or "named like a run number" in message
        return {message.split("'")[1]}
    return set()


def named(x):
    return {**{f"c{i}": column for i, column in enumerate(x.T)}, "y": 1.0}


def design(rows, inputs=3, seed=0):
    x = np.random.default_rng(seed).uniform(size=(rows, inputs))
    return {**dict(zip("abcdefgh", x.T, strict=False)), "y": x.sum(axis=1)}


def grid(*sizes):
    axes = np.meshgrid(*(np.arange(1.0, size + 1) for size in sizes))
    return {name: axis.ravel() for name, axis in zip("abc", axes, strict=False)}


@pytest.mark.parametrize(("rows", "place"), [(15, 10), (50, 10), (1000, 10), (50, 0), (200, 5)])
def test_the_autoinjectors_other_outputs_never_become_inputs(autoinjector, rows, place):
    inputs, outputs = autoinjector.names[:10], autoinjector.names[10:]
    table = autoinjector.select(inputs[:place] + outputs + inputs[place:]).take(slice(rows))
    for count in (1, 2, 3):
        assert all(refused(table, named) for named in itertools.combinations(outputs, count))
    assert not refused(table, outputs)


def test_the_public_tables_need_no_option_but_for_their_fold(shared):
    paths = [
        p for f in ("stochastic", "replicated", "uci") for p in (shared / "data" / f).iterdir()
    ]
    for path in paths:
        table = read_table(path)
        output = {"y", "profit", "accel"} & set(table.names)
        assert refused(table, list(output)) == {"fold"} & set(table.names), path


@pytest.mark.parametrize("rows", [4, 8, 15, 30, 200])
def test_independent_inputs_raise_no_alarm(rows):
    for seed in range(8):
        columns = design(rows, 1 + seed, seed)
        assert not refused(columns)
        assert not refused({"y": 0, **columns})  # The output comes first.


@pytest.mark.parametrize(
    "columns",
    [
        {"teeth": np.arange(1, 21)},
        {"teeth": np.arange(10, 30), "fixed": np.ones(20)},
        {"load": np.arange(20) * 10, "b": design(20)["b"]},
        grid(3, 4, 5),
        {name: np.repeat(column, 20) for name, column in design(6).items()},
        {name: column.argsort() for name, column in design(20).items()},
        {"a": design(20)["a"], "metal": ["steel", "brass"] * 10},
    ],
    ids=["sweep", "constant", "steps", "grid", "replicates", "hypercube", "category"],
)
def test_ordinary_designs_raise_no_alarm(columns):
    assert not refused({**columns, "y": 1.0})


@pytest.mark.parametrize(
    "result",
    [
        lambda a, b, c: a + 2 * b - c,
        lambda a, b, c: np.exp(9 * a) / (b + 0.1),
        lambda a, b, c: np.sin(7 * a) + np.cos(6 * b),
        lambda a, b, c: (a - 0.5) * (b - 0.5),
        lambda a, b, c: np.sin(8 * a * b),
        lambda a, b, c: np.round(9 * a * b),
    ],
)
@pytest.mark.parametrize("order", ["abcry", "abcyr", "ryabc", "rabcy"])
def test_a_result_is_found_whatever_its_shape_and_place(result, order):
    columns = design(100)
    columns["r"] = result(columns["a"], columns["b"], columns["c"])
    assert refused({name: columns[name] for name in order})


def test_results_of_a_grid_a_sweep_and_a_tiny_table():
    columns, teeth = grid(4, 5, 3), np.arange(10, 30)
    assert refused({**columns, "area": columns["a"] * columns["b"], "y": 1}) == {"area"}
    assert refused({"teeth": teeth, "mass": teeth**2.5, "y": 1})
    assert refused({**design(6), "r": np.sin(np.arange(6))}) == {"r"}


def test_a_column_that_fails_with_the_output_is_a_result():
    columns = {**design(40), "r": design(40, seed=1)["a"]}
    columns["r"][3] = columns["y"][3] = np.nan
    assert refused(columns) == {"r"}


def test_a_column_after_the_output_must_look_designed():
    late = np.random.default_rng(1).random(100)
    assert not refused({**design(100), "late": late})
    assert refused({**design(100), "seconds": 1 + late**6}) == {"seconds"}


def mixture(rng):
    return rng.dirichlet(rng.uniform(1, 3, rng.integers(2, 7)), 40)


def time_courses(rng):
    return np.array([[*row, t] for row in rng.random((6, 4)) for t in range(20)])


def operating_line(rng):
    a, b, u = rng.random((3, 60))
    return np.c_[a, a + 0.16 * u, b]


def fractional_factorial(rng):
    x = rng.permutation([*itertools.product((-1, 1), repeat=4)])
    return np.c_[x, x[:, 0] * x[:, 1]]


def one_at_a_time(rng):
    steps = rng.uniform(0.5, 1.5, (3, 4))
    return np.array([np.where(np.arange(3) == j, v, 1) for j in range(3) for v in steps[j]])


@pytest.mark.parametrize(
    "layout",
    [
        mixture,
        lambda rng: mixture(rng).round(2),
        lambda rng: (100 * mixture(rng)).round(),
        lambda rng: np.c_[rng.uniform(300, 400, 40), 25 * mixture(rng)],
        time_courses,
        operating_line,
        fractional_factorial,
        one_at_a_time,
    ],
)
def test_dependent_designs_pass_until_a_result_stands_among_them(layout):
    for seed in range(10):
        x = layout(np.random.default_rng(seed))
        assert not refused(named(x))
        u = x / np.abs(x).max(axis=0)
        assert refused(named(np.c_[x, np.exp(u @ np.sqrt(1 + np.arange(x.shape[1])) / 3)]))


def test_a_bell_shaped_neighbour_is_doubted_only_among_flat_inputs():
    rng = np.random.default_rng(0)
    flat, bell = rng.random((50, 16)), rng.normal(size=(50, 16))
    quantiles = rng.permutation(ndtri((np.arange(50) + 0.5) / 50))
    assert refused(named(np.c_[flat, quantiles])) == {"c16"}
    assert not refused(named(flat)) and not refused(named(bell))


def test_it_asks_when_there_are_too_few_runs_to_tell():
    x = np.random.default_rng(0).random((40, 14))
    assert refused(named(x[:15])) and not refused(named(x))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(30)),
        ("n", np.arange(1030, 1000, -1)),
        ("n", np.delete(np.arange(33), [3, 4, 20])),
        ("n", np.random.default_rng(0).permutation(30)),
        ("Run ID", np.arange(30) * 17 % 101),
        ("seed", np.arange(30) % 3),
    ],
)
def test_a_run_number_is_refused(name, values):
    assert refused({name: values, **design(30)}) == {name}
    assert refused({name: values, **grid(5, 6), "y": 1}) == {name}


def test_ranges_of_columns():
    table = as_table(dict.fromkeys(["a", "b:c", "d", "e"], 0), "runs")
    assert resolve(table, ["b:c"]) == ["b:c"]
    assert resolve(table, ["e", "A:b:c", "a"]) == ["e", "a", "b:c"]
    with pytest.raises(SurrogateError, match="no column 'z'"):
        resolve(table, ["a:z"])


def test_a_leading_result_is_found_in_a_short_table():
    columns = design(20)
    assert refused({"r": columns["a"] + columns["b"] - columns["c"], "y": 0, **columns}) == {"r"}


def test_a_pass_or_fail_output_a_failure_code_and_inputs_over_decades_raise_no_alarm():
    columns = design(30)
    assert not refused({**columns, "y": np.where(columns["a"] > 0.5, "pass", "fail")})
    assert not refused({**columns, "y": np.where(columns["a"] > 0.8, -999, columns["y"])})
    assert not refused({name: 10 ** (5 * values) for name, values in columns.items()})
