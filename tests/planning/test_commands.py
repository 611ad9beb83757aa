import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import surrogate_hub as sh
from surrogate_hub.cli import main

BOUNDS = "--bounds a=0:1 --bounds k=1e-4:1:log --bounds n=1:4:int --bounds metal=iron,zinc"
SUGGEST = f"suggest runs.csv -y cost -y mass {BOUNDS}"


def run(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def table(line):
    result = run(line)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def simulate(x):
    cost = (x["a"] - 0.3) ** 2 + (np.log10(x["k"]) + 3) ** 2 / 9 + (x["metal"] == "zinc") / 2
    return x.assign(cost=cost + x["n"] / 10, mass=x["n"] + x["a"])


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = simulate(table(f"design {BOUNDS} -n 16"))
    runs.to_csv("runs.csv", index=False)
    return runs


def test_design_writes_what_python_returns(runs):
    bounds = {
        "a": (0, 1),
        "k": sh.Range(1e-4, 1, log=True),
        "n": "1:4:int",
        "metal": ["iron", "zinc"],
    }
    pd.testing.assert_frame_equal(runs[list(bounds)], sh.design(bounds, 16))
    extension = table(f"design {BOUNDS} -n 8 --extend runs.csv")
    pd.testing.assert_frame_equal(extension, sh.design(bounds, 8, existing=runs))


def test_appending_and_asking_again_reaches_the_optimum_within_a_limit(runs):
    line = f"{SUGGEST} --goal minimize --limit mass=2: -n 3"
    for _ in range(5):
        runs = pd.concat([runs, simulate(table(line))])
        runs.to_csv("runs.csv", index=False)
    assert runs["cost"][runs["mass"] >= 2].min() == pytest.approx(0.2, abs=0.005)
    shown = run(line).stderr.partition("Best so far: cost = ")[2].split()[0]
    assert float(shown) == pytest.approx(0.2, abs=0.005)


def test_pending_runs_are_not_suggested_again_and_there_may_be_none():
    line = f"{SUGGEST} --threshold 3 --target mass --backend numpy -n 3"
    assert run(f"{line} -o queue.csv").stdout == ""
    first = pd.read_csv("queue.csv")
    assert not pd.concat([first, table(f"{line} --pending queue.csv")]).duplicated().any()
    for empty in ("a,k,n,metal\n", ""):
        Path("queue.csv").write_text(empty)
        pd.testing.assert_frame_equal(table(f"{line} --pending queue.csv"), first)


def test_a_model_file_serves_and_missing_bounds_are_noted():
    fit = "fit runs.csv -y cost -x a:metal --log-input k --backend numpy --no-validate"
    assert "k (logged)" in run(f"{fit} --save model.npz").stdout
    assert table("suggest model.npz -n 2").equals(sh.suggest(sh.load("model.npz"), count=2))
    assert "k has no --bounds" in run("suggest model.npz --bounds a=0:1").stderr


@pytest.mark.parametrize(
    "line, message",
    [
        ("design -n 5", "--bounds"),
        ("design --bounds a=2:1 -n 5", "must be below"),
        ("design --bounds a= -n 5", "none of LOW:HIGH"),
        (f"design {BOUNDS} -n 5 --extend runs.csv -o runs.csv", "would overwrite"),
        (f"{SUGGEST} -o runs.csv", "would overwrite"),
        (f"{SUGGEST} --goal minimize", "--target"),
        (f"{SUGGEST} --goal minimize --limit mass=3", "LOW:HIGH"),
        (f"{SUGGEST} --bounds b=0:1", "no column 'b'"),
        ("suggest runs.csv", "Name the outputs with -y"),
        ("suggest model.npz --backend numpy", "A model file takes none"),
    ],
)
def test_a_mistake_gets_one_line(line, message):
    result = run(line)
    assert result.exit_code and not result.stdout
    assert message in result.stderr and result.stderr.count("\n") == 1
