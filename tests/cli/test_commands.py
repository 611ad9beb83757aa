import io
import os
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import surrogate_hub as sh
from surrogate_hub.cli import main

FIT = "fit runs.csv -y stress"


def simulate(rows, seed):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame(rng.uniform(1, 2, (rows, 2)), columns=["load", "wall (mm)"])
    runs["metal"] = rng.choice(["steel", "brass"], rows)
    runs["stress"] = runs["load"] / runs["wall (mm)"] ** 2 + (runs["metal"] == "steel")
    return runs


RUNS, NEW = simulate(40, 0), simulate(10, 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RUNS.to_csv("runs.csv")
    NEW.to_csv("new.csv", index=False)
    return tmp_path


@pytest.fixture
def model():
    fitted = sh.fit(RUNS.drop(columns="stress"), RUNS["stress"])
    fitted.save("model.npz")
    return fitted


def run(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def succeed(line):
    result = run(line)
    assert result.exit_code == 0, result.output
    return result


def fail(line):
    result = run(line)
    assert result.exit_code != 0
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def predictions(line):
    return pd.read_csv(io.StringIO(succeed(line).stdout))


def test_fit_gives_the_verdict_and_scores_then_the_roles_and_saves():
    shown = succeed(f"{FIT} --log STRESS --save model.npz").stdout
    assert shown.startswith("Verdict on stress: Good")
    assert shown.split("\n\n")[-1].splitlines()[:3] == [
        "Inputs: load, wall (mm), metal",
        "Categories: metal ('brass', 'steel')",
        "Outputs: stress (logged)",
    ]
    assert str(sh.validate(sh.load("model.npz"))) in shown
    # Within 1% is loose for so smooth a function, yet far from any mix-up of columns.
    assert_allclose(predictions("predict model.npz new.csv")["stress_mean"], NEW["stress"], 0.01)


def test_every_format_gives_the_same_scores(model):
    expected = str(sh.validate(model, NEW, NEW["stress"]))
    RUNS.to_parquet("runs.parquet")
    RUNS.to_csv("runs.tsv", sep="\t", decimal=",")
    for name in ("runs.csv", "runs.parquet", "runs.tsv"):
        assert expected in succeed(f"fit {name} -y stress --test new.csv").stdout


def test_one_workbook_can_hold_the_runs_and_the_test():
    with pd.ExcelWriter("runs.xlsx") as book:
        RUNS.to_excel(book, sheet_name="old")
        NEW.to_excel(book, sheet_name="new")
    assert "--sheet" in fail("fit runs.xlsx -y stress")
    assert "RMSE" in succeed("fit runs.xlsx -y stress --sheet old --test-sheet new").stdout


def test_options_reach_the_model():
    options = "-x 'load:wall (mm)' --rows 20 --kernel matern52 --mean linear --noise 0.01 --seed 3"
    assert "RMSE" not in succeed(f"{FIT} {options} --no-validate --save model.npz").stdout
    x, y = RUNS.iloc[:20, :2], RUNS[["stress"]][:20]
    expected = sh.fit(x, y, kernel="matern52", mean="linear", noise=0.01, seed=3)
    assert_allclose(sh.load("model.npz").predict(x).std, expected.predict(x).std, rtol=1e-9)


def test_a_noise_column_is_not_an_input_and_a_failed_run_needs_none():
    runs = RUNS.assign(variance=np.linspace(0.01, 0.02, 40))
    runs.loc[3, ["stress", "variance"]] = np.nan
    runs.to_csv("runs.csv")
    result = succeed(f"{FIT} --noise variance --test runs.csv --save model.npz")
    assert sh.load("model.npz").inputs == ("load", "wall (mm)", "metal")
    assert "Warning:" in result.stderr
    NEW.assign(variance=100).to_csv("new.csv")
    assert predictions("predict model.npz new.csv --noise variance")["stress_std"].min() >= 10


def test_too_few_runs_to_cross_validate_is_only_a_note():
    assert "no scores" in succeed(f"{FIT} -x load --rows 2").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit runs.csv", "Missing option '-y'"),
        ("fitt", "The commands are fit, compare, backends"),
        ("fit none.csv -y stress", "Cannot read none.csv"),
        ("fit runs.csv -y stres", "Did you mean 'stress'"),
        (f"{FIT} -x stress", "both an input"),
        (f"{FIT} --ignore load:metal", "no column left"),
        (f"{FIT} --log load", "--log is for outputs"),
        (f"{FIT} --category stress", "--category is for inputs"),
        (f"{FIT} --noise loud", "--noise takes constant, varying"),
        (f"{FIT} --rows 0", "--rows"),
        (f"{FIT} --option starts", "KEY=VALUE"),
        (f"{FIT} --option seed=1", "not an option of a backend"),
        (f"{FIT} --option nonsense=1", "nonsense"),
        (f"{FIT} --backend nunpy", "numpy"),
        ("predict runs.csv new.csv", "runs.csv"),
        ("predict model.npz new.csv --level 95", "between 0 and 1"),
    ],
)
def test_a_mistake_is_one_line(line, message):
    assert message in fail(line)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--save nowhere/model.npz", "folder does not exist"),
        ("--save ./runs.csv", "would overwrite"),
        ("--save .", "not a file"),
        ("--save model.npz --test none.csv", "Cannot read none.csv"),
        ("--save model.npz --test short.csv", "short.csv has no column 'metal'"),
        ("--save model.npz --test tin.csv", "tin.csv, row 2: column 'metal' holds 'tin'"),
    ],
)
def test_files_are_checked_before_the_fit(folder, options, message):
    NEW.drop(columns="metal").to_csv("short.csv")
    NEW.assign(metal="tin").to_csv("tin.csv")
    assert message in fail(f"{FIT} {options}")
    assert not (folder / "model.npz").exists()


def test_naming_the_inputs_settles_an_ambiguous_table():
    RUNS.assign(**{"mass (kg)": RUNS["load"] * RUNS["wall (mm)"]}).to_csv("runs.csv")
    assert "-x FIRST:LAST" in fail(FIT)
    remedy = "-x load:metal"
    assert "Inputs: load, wall (mm), metal\n" in succeed(f"{FIT} {remedy} --no-validate").stdout


def test_predict_writes_inputs_results_and_the_range_mark(folder, model):
    points = RUNS[["metal", "wall (mm)", "load"]][:3].copy()
    points.loc[2, "load"] = 50
    points.to_csv("points.csv", index=False)
    table = predictions("predict model.npz points.csv --level 0.5")
    with pytest.warns(sh.SurrogateWarning):
        expected = model.predict(points).columns(0.5)
    assert list(table) == [*model.inputs, *expected, "outside_range", "extrapolates"]
    assert_allclose(table[list(expected)].T, list(expected.values()), rtol=1e-6)
    assert_array_equal(table[["outside_range", "extrapolates"]].T, [[0, 0, 1]] * 2)
    result = succeed("predict model.npz points.csv --level 0.5 --output out.csv")
    assert (result.stdout, result.stderr.count("Warning:")) == ("", 1)
    assert pd.read_csv(folder / "out.csv").equals(table)


def test_control_characters_do_not_reach_the_terminal():
    RUNS.rename(columns={"load": "\x1b[2Jload\a"}).to_csv("runs.csv")
    output = CliRunner().invoke(main, shlex.split(FIT), color=True).output
    assert r"\x1b[2Jload" in output
    assert not {"\x1b", "\a"} & set(output)


def test_backends_lists_the_default():
    assert "numpy (installed)" in succeed("backends").stdout


def test_ctrl_c_is_quiet(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(sh, "backends", interrupt)
    result = run("backends")
    assert (result.exit_code, result.output.strip()) == (130, "")


def test_a_closed_pipe_is_quiet(model):
    RUNS.to_csv("new.csv")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "surrogate_hub", "predict", "model.npz", "new.csv"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""


def test_other_packages_add_commands(folder, monkeypatch):
    (folder / "greeter.py").write_text(
        "import click\nhello = click.Command('hello', callback=lambda: print('hi'))"
    )
    (info := folder / "greeter-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: greeter\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[surrogate_hub.commands]\nhello = greeter:hello\nbroken = no_such_module:command\n"
    )
    monkeypatch.syspath_prepend(folder)
    succeed("backends")
    assert "greeter" not in sys.modules
    assert succeed("hello").stdout == "hi\n"
    assert "no_such_module" in fail("broken --anything")
    assert {"hello", "broken", "fit"} <= set(succeed("--help").stdout.split())


DESIGN = "design --bounds 'gap (µm)=0:1' --bounds kind=b,@a -n 6"


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.csv", pd.read_csv),
        ("a.TSV", lambda name: pd.read_csv(name, sep="\t")),
        ("a.xlsx", lambda name: pd.read_excel(name, engine="openpyxl")),
        ("a.parquet", pd.read_parquet),
    ],
)
def test_the_suffix_names_the_format(name, read):
    expected = predictions(DESIGN)
    for _ in range(2):  # The same columns may be replaced.
        succeed(f"{DESIGN} -o {name}")
    found = read(name)
    assert list(found) == ["gap (µm)", "kind"]
    assert_allclose(found["gap (µm)"], expected["gap (µm)"], rtol=1e-14)
    assert sorted({label.lstrip("'") for label in found["kind"]}) == ["@a", "b"]
    assert "not written as .json" in fail(f"{DESIGN} -o a.json")


def test_only_a_file_that_is_not_ascii_gets_the_mark_that_excel_needs(folder):
    succeed(f"{DESIGN} -o a.csv")
    succeed("design --bounds a=0:1 -n 2 -o b.csv")
    assert (folder / "a.csv").read_text("utf-8").startswith("\ufeffgap (µm),")
    assert (folder / "b.csv").read_bytes().startswith(b"a\n")
    assert succeed(DESIGN).stdout.startswith("gap")


WRITING = [
    f"{DESIGN} -o",
    "predict model.npz runs.csv -o",
    "suggest model.npz -o",
    "sobol model.npz --samples 64 --draws 0 --csv",
    "compare runs.csv -y stress --backend numpy --csv",
    f"{FIT} --backend numpy --no-validate --save",
]


@pytest.mark.parametrize("line", WRITING)
def test_results_and_protected_files_are_replaced_only_by_force(folder, model, line):
    results = (folder / "new.csv").read_bytes()
    assert "'stress'" in run(f"{line} new.csv").stderr.split("would be lost")[1]
    (locked := folder / "locked.csv").touch(0o444)
    assert "write-protected" in fail(f"{line} locked.csv")
    assert ((folder / "new.csv").read_bytes(), locked.read_bytes()) == (results, b"")
    for name in ("new.csv", "locked.csv"):
        succeed(f"{line} {name} --force")
        assert (folder / name).read_bytes() not in (results, b"")
    with pytest.raises(sh.SurrogateError, match="write-protected"):
        model.save(locked)


def test_other_sheets_and_unreadable_tables_are_not_replaced(folder):
    with pd.ExcelWriter("a.xlsx") as book:
        predictions(DESIGN).to_excel(book, sheet_name="design")
        NEW.to_excel(book, sheet_name="results")
    (folder / "a.csv").write_text("gap (µm),kind\n1,b\n2,b,0.75\n", "utf-8")
    for name in ("a.xlsx", "a.csv"):
        assert "could be lost" in fail(f"{DESIGN} -o {name}")
