"""Every frame keeps its names, categories and row labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import InputSchema, as_table, paired, read_outputs, row_labels

RUNS = pd.DataFrame(np.random.default_rng(0).random((6, 3)), columns=["a", "b", "y"])
X, Y = RUNS[["a", "b"]], RUNS["y"]
ORDER = [3, 1, 5, 0, 4, 2]


def stream(columns):
    return pa.table(columns).to_reader()


@pytest.mark.parametrize("make", [pa.record_batch, stream, pl.LazyFrame, pl.DataFrame, pa.table])
def test_columns_match_by_name(make):
    assert_array_equal(InputSchema.infer(X).read(make({"b": [0.1], "a": [0.9]})), [[0.9, 0.1]])


def test_unused_columns_may_share_a_name():
    assert_array_equal(InputSchema.infer(X).read(pd.concat([RUNS, Y], axis=1)), X)


@pytest.mark.parametrize("make", [pa.Table.from_pandas, pa.RecordBatch.from_pandas, pd.DataFrame])
@pytest.mark.parametrize("name", [None, "run"])
def test_an_index_is_labels_and_no_input(make, name):
    frame = make(X.loc[ORDER].rename_axis(name))
    assert InputSchema.infer(frame).names == ("a", "b")
    assert row_labels(frame).tolist() == ORDER
    assert row_labels(as_table(frame, "x").take([2, 0])).tolist() == [5, 3]


def test_arrays_and_polars_have_no_labels():
    assert [row_labels(each) for each in (X.to_numpy(), pl.from_pandas(X), [1], None)] == [None] * 4


def test_bins_and_arrow_dictionaries_are_categories():
    bins = pd.DataFrame({"a": pd.cut([1, 7, 2], [0, 5, 10])})
    assert InputSchema.infer(bins).levels == (("(0, 5]", "(5, 10]"),)
    assert_array_equal(InputSchema.infer(bins).read(bins).ravel(), [0, 1, 0])
    schema = InputSchema.infer(pa.table({"a": pa.array([5, 1]).dictionary_encode()}))
    assert schema.levels == (("1", "5"),)
    with pytest.raises(SurrogateError, match="row 1: column 'a' is empty"):
        schema.read(pa.table({"a": pa.array(["1", None, "5"]).dictionary_encode()}))


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X, Y.loc[ORDER]),
        (X.loc[ORDER], RUNS[["y"]]),
        (pa.Table.from_pandas(X.loc[ORDER]), Y),
        (X.drop(index=1), Y.drop(index=3)),
    ],
)
def test_rows_in_different_orders_are_refused(x, y):
    for is_fitted in (False, True):
        with pytest.raises(SurrogateError, match="row labels in a different order"):
            paired(x, y, is_fitted=is_fitted)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (RUNS, Y),
        (RUNS, Y.to_numpy()),
        (pl.from_pandas(RUNS), RUNS[["y"]]),
        (dict(RUNS.items()), {"y": Y}),
    ],
)
def test_an_output_among_the_inputs_is_refused_unless_a_model_picks_them(x, y):
    with pytest.raises(SurrogateError, match="among the inputs, as column 'y'"):
        paired(x, y)
    assert_array_equal(InputSchema.infer(X).read(paired(x, y, is_fitted=True)[0]), X)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X.loc[ORDER], Y.loc[ORDER]),
        (X.loc[ORDER], Y.to_numpy()),
        (X.loc[[5, 1, 2]], Y[:3]),
        (X[:-1], Y[1:]),
        (X.set_axis(list("uvwxyz")), Y.set_axis(ORDER)),
        (X, 2 * X["a"]),
        (X, X["a"].rename("echo")),
        (X.to_numpy(), X["a"].to_numpy()),
    ],
)
def test_other_pairs_go_by_position(x, y):
    ready_x, ready_y = paired(x, y)
    assert_array_equal(InputSchema.infer(ready_x).read(ready_x), x)
    assert_array_equal(read_outputs(ready_y).values.ravel(), y)
