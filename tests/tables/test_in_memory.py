import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import InputSchema, as_table, find_column, read_outputs

X = np.array([[1.0, 0.0], [2.0, 1.0], [3.0, 1.0]])
NAMED = {"Speed": [1.0, 2.0, 3.0], "wall load": [0.0, 1.0, 1.0]}
MIXED = {"speed": [1.0, 2.0, 3.0], "metal": ["steel", "brass", "steel"]}


def read(data, **options):
    return InputSchema.infer(data, **options).read(data)


@pytest.mark.parametrize(
    "data",
    [
        X.astype(np.float32),
        X.astype(np.uint8),
        X.astype(object),
        X.astype(str),
        X.tolist(),
        np.ma.array(X),
        np.rec.fromarrays(X.T, names="a,b"),
        [[Decimal(1), False], [Decimal(2), True], [Decimal(3), True]],
        [dict(zip("ab", row, strict=True)) for row in X],
        NAMED,
        pd.DataFrame(X),
        pd.DataFrame(NAMED).convert_dtypes(),
        pd.DataFrame(NAMED).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(X, columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])),
        pl.DataFrame(NAMED),
        pl.DataFrame({"a": [Decimal(1), Decimal(2), Decimal(3)], "b": [False, True, True]}),
        pa.table(NAMED),
    ],
    ids=lambda data: type(data).__name__,
)
def test_every_container_gives_the_same_numbers(data):
    x = read(data)
    assert x.dtype == np.float64
    assert_array_equal(x, X)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2], [3, np.nan]], r"x, row 1: column 'x2' is empty"),
        ([[1, 2], [np.inf, 4]], r"x, row 1: column 'x1' is infinite"),
        (np.ma.array([1, 2], mask=[0, 1]), "row 1: column 'x1' is empty"),
        (pd.DataFrame({"a": pd.array([1, None])}), "row 1: column 'a' is empty"),
        (pd.DataFrame({"a": pd.array(["u", None], "string")}), "row 1: column 'a' is empty"),
        (pl.DataFrame({"a": ["u", None]}), "row 1: column 'a' is empty"),
        ({"a": [1, "oops", 3]}, "row 1: column 'a' holds 'oops', which is not a number"),
        ({"a": ["5 mm", "6 mm", "5 mm"]}, "'5 mm', which is not a number"),
        ({"a": ["steel", "Steel"]}, "row 1: .* an earlier row has 'steel'"),
        ({"a": [f"run_{i}" for i in range(8)]}, "like a label or a comment.*--ignore"),
        ({"a": [f"v{i}" for i in range(101)] * 3}, "at most 100"),
        (pd.DataFrame({"a": pd.date_range("2020", periods=2)}), "column 'a' holds a date"),
        (pl.DataFrame({"a": pl.Series([1, 2], dtype=pl.Duration)}), "a date or a duration"),
        ({"a": np.array([1, {}], dtype=object)}, "row 1: .* type dict"),
        ({"a": [1, 2], "b": [1]}, "column 'b' has shape"),
        (pd.DataFrame(X, columns=["a", "a"]), "2 columns called 'a'"),
        (X + 1j, "Complex"),
        (pd.DataFrame(X + 1j), "type complex"),
        (sparse.csr_array(X), "sparse"),
        ([[1, 2], [3]], "differ in length"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.ones((0, 2)), "no rows"),
        (np.ones((2, 0)), "no columns"),
        (None, "must be an array"),
    ],
)
def test_bad_inputs_are_refused_by_row_and_column(data, message):
    with pytest.raises(SurrogateError, match=message):
        read(data)


def test_float_arrays_are_not_copied():
    x = np.ones((100_000, 2))
    assert InputSchema.infer(X).read(x) is x
    x[-1, 0] = np.nan
    with pytest.raises(SurrogateError, match="row 99999"):
        InputSchema.infer(X).read(x)


def test_columns_match_by_name_when_both_sides_have_names():
    schema = InputSchema.infer(NAMED)
    shuffled = {"when": pd.date_range("2020", periods=3), "WALL  load ": X[:, 1], "speed": X[:, 0]}
    assert_array_equal(schema.read(pd.DataFrame(shuffled)), X)
    assert_array_equal(schema.read(pd.DataFrame(X)), X)
    assert_array_equal(InputSchema.infer(X).read(NAMED), X)
    with pytest.raises(SurrogateError, match=r"no column 'Speed'. Did you mean 'sped'"):
        schema.read({"sped": [1], "wall load": [2]})


def test_one_column_never_stands_for_two_inputs():
    with pytest.raises(SurrogateError, match="no column 'T'"):
        InputSchema.infer({"t": [1], "T": [2]}).read({"t": [1], "u": [2]})


def test_a_vector_is_many_points_of_one_input_or_one_point_of_many():
    assert InputSchema.infer([1, 2]).read([1, 2, 3]).shape == (3, 1)
    schema = InputSchema.infer(NAMED)
    row = pd.Series({"wall load": 5.0, "Speed": 4.0})
    for point in ([4, 5], np.array([4.0, 5.0]), row, row.to_dict()):
        assert_array_equal(schema.read(point), [[4, 5]])
    with pytest.raises(SurrogateError, match=r"needs 2 columns .* vector of 3"):
        schema.read(np.ones(3))


def test_categories_survive_saving_and_decoding():
    schema = InputSchema.from_json(json.loads(json.dumps(InputSchema.infer(MIXED).to_json())))
    assert schema == InputSchema.infer(MIXED)
    assert schema.levels == (None, ("brass", "steel"))
    assert {k: list(v) for k, v in schema.decode(schema.read(MIXED)).items()} == MIXED
    assert_array_equal(schema.read([[7, " STEEL"]]), [[7, 1]])
    with pytest.raises(SurrogateError, match="row 1: column 'metal' holds 'tin', which is not"):
        schema.read([[7, "steel"], [8, "tin"]])


def test_a_number_is_the_same_level_however_it_is_typed():
    schema = InputSchema.infer({"a": [10, 2, 0.1]}, categories=["A"])
    assert schema.levels == (("0.1", "2", "10"),)
    for column in (["10", "2.0", ".1"], np.float32([10, 2, 0.1])):
        assert_array_equal(schema.read({"a": column}).ravel(), [2, 1, 0])


@pytest.mark.parametrize(
    ("data", "levels"),
    [
        (pd.DataFrame({"a": pd.Categorical([2, 1])}), ("1", "2")),
        (pl.DataFrame({"a": pl.Series(["2", "1"], dtype=pl.Enum(["2", "1"]))}), ("1", "2")),
        ({"a": ["none", "zinc"]}, ("none", "zinc")),
        ({"a": ["316L", "304L"]}, ("304L", "316L")),
    ],
)
def test_typed_and_text_columns_are_categories(data, levels):
    assert InputSchema.infer(data).levels == (levels,)


def test_empty_outputs_are_failed_runs():
    outputs = read_outputs([1, None, "", "N/A", np.nan, "2"])
    assert (outputs.names, outputs.is_vector) == (("y",), True)
    assert_array_equal(outputs.values[:, 0], [1, np.nan, np.nan, np.nan, np.nan, 2])
    for bad in (np.inf, "diverged"):
        with pytest.raises(SurrogateError, match=r"y, row 1: column 'y' .* leave the cell empty"):
            read_outputs([1, bad])


def test_test_outputs_match_the_fitted_ones():
    assert read_outputs(X).names == ("y1", "y2")
    assert_array_equal(read_outputs(NAMED, ["wall load", "speed"]).values, X[:, ::-1])
    assert_array_equal(read_outputs(NAMED, ["y1", "y2"]).values, X)


def test_rows_keep_their_place_when_taken():
    table = as_table(NAMED, "runs").take([2, 0]).select(["speed"])
    assert (table.names, len(table), table.locate(0)) == (("Speed",), 2, "runs, row 2")
    assert_array_equal(table.numbers("speed"), [3, 1])


def test_an_exact_name_beats_a_loose_one():
    assert [find_column(key, ["t", "T"], "x") for key in ("T", 0, np.int64(-1))] == [1, 0, 1]
    for key, message in (("t ", "2 columns called"), (2, "no column at position 2")):
        with pytest.raises(SurrogateError, match=message):
            find_column(key, ["t", "T"], "x")


def test_importing_loads_no_table_library():
    heavy = "{'pandas', 'pyarrow', 'polars', 'python_calamine', 'narwhals'}"
    code = f"import sys, surrogate_hub.tables; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
