"""The ways to state measurements and errors, in Python and on the command line."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx

import surrogate_hub as sh
from surrogate_hub.analysis.inference.errors import read_error
from surrogate_hub.analysis.inference.measurements import read_measurements
from surrogate_hub.cli import main

TABLE = pd.DataFrame({"lean": [2.0, np.nan, 6.0], "c": [0.1, 0.2, 0.3], "sum": [1.0, 3.0, 5.0]})


@pytest.mark.parametrize(
    ("measurements", "error", "values", "stds"),
    [
        (np.array([1, 2]), 0.1, [1, 2], [0.1, 0.1]),
        ([np.nan, 2], [0.1, 0.2], [2], [0.2]),
        ([[1, 2], [3, 4], [5, 6]], [0.1, 0.2], [1, 2, 3, 4, 5, 6], [0.1, 0.2] * 3),
        ({"lean": 2}, [0.1, 0.2], [2], [0.2]),
        ({"lean": 2, "SUM": 1}, [0.1, 0.2], [2, 1], [0.1, 0.2]),
        ({"lean": -2, "sum": 1}, {"sum": 0.3, "lean": "10%"}, [-2, 1], [0.2, 0.3]),
        (pd.Series({"lean": 2, "sum": 1}), pd.Series({"sum": 3, "lean": 4}), [2, 1], [4, 3]),
        (TABLE, "10%", [2, 1, 3, 6, 5], [0.2, 0.1, 0.3, 0.6, 0.5]),
        (TABLE, TABLE[["sum", "lean"]] * 2, [2, 1, 3, 6, 5], [4, 2, 6, 12, 10]),
        (TABLE, np.diag([4, 9]), [2, 1, 3, 6, 5], [2, 3, 3, 2, 3]),
        (TABLE, np.diag([1, 4, 9, 16, 25]), [2, 1, 3, 6, 5], [1, 2, 3, 4, 5]),
        (TABLE, pd.DataFrame(np.diag([4, 9]), *[["sum", "lean"]] * 2), None, [3, 2, 2, 3, 2]),
    ],
)
def test_each_value_gets_its_own_error(plane, measurements, error, values, stds):
    cells, outputs = read_measurements(plane, measurements)
    assert values is None or cells.values == approx(values)
    assert read_error(plane, cells, outputs, error)[0] == approx(stds)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"lian": 1}, 0.1), "'lian' is not an output .* Did you mean 'lean'"),
        (({"a": 1}, 0.1), "none of the outputs"),
        (([1, 2, 3], 0.1), "3 values for the model's 2 outputs"),
        (([np.nan, np.nan], 0.1), "no measured value"),
        (([np.inf, 1], 0.1), "infinite"),
        (({"sum": "high"}, 0.1), "'high'"),
        (({"sum": 1, "c": np.nan}, 0.1), "'c' is empty"),
        ((np.ones((2000, 2)), 0.1), "At most 2,500"),
        (([1, 2], -1), "error of 'sum' must be"),
        (([1, 2], None), "error must be a standard deviation"),
        (([1, 2], "big"), "such as '5%'"),
        (([1, 2], [1, 2, 3]), "3 values, but 2"),
        (([1, 2], {"sum": 1}), "no value for 'lean'"),
        (([1, 2], [[1, 2], [2, 1]]), "impossible"),
        (([1, 2], [[1, 0], [0.5, 1]]), "not symmetric"),
        (([1, 2], np.eye(3)), "covariance of size 3"),
        (({"sum": 1, "c": 0.5}, 1, {"c": (0, 1)}), "'c', so those can have no prior"),
        (({"sum": 1, "c": 0.5}, 1, {"a": 0, "b": 1}), "No input is left"),
    ],
)
def test_bad_input_names_its_cause(plane, arguments, message):
    with pytest.raises(sh.SurrogateError, match=message):
        sh.infer(plane, *arguments)


def test_an_inferred_input_cannot_be_set_in_a_prediction(line):
    found = sh.infer(line, {"t": 1, "y": 2}, 0.1, samples=100)
    with pytest.raises(sh.SurrogateError, match="not 'slope'"):
        found.predict({"t": 1, "slope": 2})


@pytest.fixture
def command(tmp_path, monkeypatch, plane, line):
    monkeypatch.chdir(tmp_path)
    plane.save("plane.npz")
    line.save("line.npz")
    return lambda text: CliRunner().invoke(main, ["infer", *text.split(), "--samples", "800"])


def test_the_command_writes_each_result(command, tmp_path):
    (tmp_path / "m.csv").write_text("t;y;sd;who\n0,5;1,3;0,01;Al\n1,5;3,3;0,02;Bo\n")
    (tmp_path / "new.csv").write_text("t\n1\n")
    files = "-o s.csv --residuals r.csv --predict new.csv p.csv --suggest 2 n.csv --plot p.svg"
    done = command(f"line.npz m.csv --error sd --ignore who {files}")
    assert done.exit_code == 0, done.output
    assert pd.read_csv("s.csv").mean().to_dict() == approx({"slope": 2, "offset": 0.3}, abs=0.01)
    assert pd.read_csv("r.csv").error.tolist() == [0.01, 0.02]
    assert pd.read_csv("p.csv").loc[0, ["t", "y_mean"]].tolist() == approx([1, 2.3], abs=0.01)
    assert pd.read_csv("n.csv").shape == (2, 3)
    assert (tmp_path / "p.svg").stat().st_size > 1000
    assert "'who' is not an output" in command("line.npz m.csv --error sd").output
    assert "overwrite" in command("line.npz m.csv --error sd -o m.csv").output


@pytest.mark.parametrize(
    ("text", "stds"),
    [
        ("--measured sum=1 --measured lean=2 --error 0.1 --error lean=10%", [0.1, 0.2]),
        ("long.csv --values value --error sd", [0.3, 0.4]),
        ("long.csv --values value --covariance c.csv --discrepancy", [0.1, 0.2]),
        ("long.csv --values value --error sd --error sum=1 --discrepancy 0.1", [1, 0.4]),
    ],
)
def test_the_command_takes_errors_in_each_form(command, tmp_path, text, stds):
    (tmp_path / "long.csv").write_text("name,value,sd\nsum,1,0.3\nlean,2,0.4\n")
    (tmp_path / "c.csv").write_text("name,lean,sum\nlean,0.04,0.01\nsum,0.01,0.01\n")
    done = command(f"plane.npz {text} --residuals r.csv")
    assert done.exit_code == 0, done.output
    assert pd.read_csv("r.csv").error.tolist() == approx(stds)
