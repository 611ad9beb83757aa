"""`surrogate-hub run` and `sh.Program`, with real processes."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from processes import HANG, at_work, needs_sh, script
from pytest import approx

import surrogate_hub as sh
from surrogate_hub.cli import main

pytestmark = needs_sh


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0):
    result = CliRunner().invoke(main, ["run", "runs.csv", *shlex.split(line)])
    assert result.exit_code == status, f"{result.output}{result.exception!r}"
    return result


def table():
    return pd.read_csv("runs.csv", converters={"a": float})


def test_each_run_has_a_folder_with_its_filled_files_and_its_streams():
    Path("deck.json").write_bytes(b'{"load": {a}, "cells": {n}, "x": "{other}"}\r\n')
    script('echo "twice = $(awk "BEGIN {print 2 * $1}")"; echo "about $1" >&2')
    run("--bounds a=1:2 --bounds n=8:64:int -n 3 --template deck.json -- ./solver.sh {a:.3f}")
    runs = table()
    assert [*runs] == ["a", "n", "twice", "failure", "folder"]
    assert runs.folder.tolist() == ["runs/0001", "runs/0002", "runs/0003"]
    assert runs.twice.tolist() == approx(2 * runs.a.round(3))
    for each in runs.itertuples():
        filled = Path(each.folder, "deck.json").read_bytes()
        assert json.loads(filled) == {"load": each.a, "cells": each.n, "x": "{other}"}
        assert filled.endswith(b"\r\n") and isinstance(json.loads(filled)["cells"], int)
        assert Path(each.folder, "stdout.txt").read_text().startswith("twice = ")
        assert Path(each.folder, "stderr.txt").read_text() == f"about {each.a:.3f}\n"


def test_it_optimises_within_a_limit_shows_progress_and_goes_on_when_asked_for_more():
    script('awk "BEGIN {print \\"cost =\\", ($1 - 0.3)^2 + 1; print \\"size =\\", $1}"')
    line = "--bounds a=0:1 --workers 2 -y cost -y size --goal minimize --limit size=0.5: -n"
    run(f"{line} 4 -- ./solver.sh {{a}}")
    before = Path("runs.csv").read_text()
    result = run(f"{line} 9 -- ./solver.sh {{a}}")
    assert Path("runs.csv").read_text().startswith(before)
    runs = table()
    assert len(runs) == 9
    best = runs.cost[runs["size"] >= 0.5].min()
    assert best == approx(1.04, abs=0.02)
    last = f"Runs: 9/9 done, 0 running, 0 failed, best cost = {best:g}"
    assert result.stderr.splitlines()[-1] == last
    assert result.stdout.startswith("9 runs, 0 failed") and "Best so far: cost" in result.stdout


def test_no_shell_sees_a_value():
    labels = ["two words", "$(touch made)", "a; touch made", "* 'q\" {label}"]
    program = sh.Program([script('printf %s "$1" > given; echo "count = $#"'), "{label}"])
    runs = sh.loop(program, {"label": labels}, 4, "runs.csv", workers=4).runs
    assert sorted(runs.label) == sorted(labels) and {*runs["count"]} == {1}
    assert [Path(each, "given").read_text() for each in runs.folder] == [*runs.label]
    assert not [*Path().rglob("made")]


def test_each_way_to_fail_is_recorded_with_its_cause():
    script("""case $1 in
        status) echo "y = 1"; echo "Error: it diverged" >&2; echo Bye >&2; exit 3;;
        signal) kill -KILL $$;;
        silent) ;;
        diverges) echo "y = 1"; echo "y = NaN";;
        stars) echo "y = *****";;
        input) cat; echo "y = 2";;
    esac""")
    kinds = "status,signal,silent,diverges,stars,input"
    result = run(f"--bounds kind={kinds} -n 6 --initial 6 -y y -- ./solver.sh {{kind}}")
    runs = table().set_index("kind")
    assert runs.failure["status"] == "exit status 3: Error: it diverged"
    assert runs.failure["signal"].startswith("signal 9")
    assert runs.failure["silent"] == "stdout.txt has no 'y'"
    assert "y = 'nan'" in runs.failure["diverges"] and "*****" in runs.failure["stars"]
    assert runs.y.dropna().to_dict() == {"input": 2}
    assert f"Run {runs.folder['status']} failed: exit status 3" in result.stderr
    assert "6/6 done, 0 running, 5 failed" in result.stderr


@pytest.mark.slow
def test_a_timeout_ends_the_whole_process_tree():
    script(f'[ $1 = quick ] && echo "y = 1" && exit\necho "y = 2"{HANG}')
    run("--bounds kind=quick,stuck -n 2 --timeout 1.5 -- ./solver.sh {kind}")
    stuck = table().set_index("kind").loc["stuck"]
    assert stuck.failure == "timeout: it was ended after 1.5 s" and pd.isna(stuck.y)
    assert Path(stuck.folder, "hanging").exists()
    assert at_work() == []


def test_what_a_program_leaves_behind_may_finish_its_output_and_is_then_ended():
    assert sh.Program([script('(sleep 0.2; echo "y = 1"; sleep 60) &')])()["y"] == 1
    assert at_work() == []


def test_results_in_a_file_and_never_those_of_an_earlier_trial():
    Path("out.json").write_text('{"y": 99}')
    text = """[ $1 = 0 ] || echo '{"y": 2, "tip": {"z": [3, 4]}}' > $2"""
    program = sh.Program([script(text), "{a}", "out.json"], results="out.json")
    assert program(a=1) == {"y": 2, "tip.z[0]": 3, "tip.z[1]": 4, "folder": "runs/0001"}
    with pytest.raises(sh.SurrogateError, match=r"runs/0002 failed: it left no out\.json"):
        program(a=0)


def test_paths_hold_in_a_runs_folder_and_the_users_files_are_not_written_to():
    Path("case/inner").mkdir(parents=True)
    Path("case/inner/deck").write_text("y = {a}\n")
    Path("mesh.dat").write_text("cells = 7\n")
    script('cat case/inner/deck "${1#--mesh=}"; echo spoilt > mesh.dat')
    found = sh.Program(["sh", "solver.sh", "--mesh=mesh.dat"], templates="case")(a=1e-5)
    assert (found["y"], found["cells"]) == (1e-5, 7)
    assert Path("mesh.dat").read_text() == "cells = 7\n"


def test_a_slip_in_an_outputs_name_stops_at_one_run_which_is_not_lost():
    script('echo "stress = $1"')
    result = run("--bounds a=1:2 -n 3 -y stres -- ./solver.sh {a}", status=1)
    assert "Did you mean 'stress'?" in result.stderr
    run("--bounds a=1:2 -n 2 -y stress -- ./solver.sh {a}")
    assert table().folder.tolist() == ["runs/0001", "runs/0002"]
    assert table().stress.tolist() == table().a.tolist()


def test_a_program_that_always_fails_is_not_run_to_the_end():
    script("echo no licence >&2; exit 1")
    result = run("--bounds a=1:2 -n 300 --initial 3 -- ./solver.sh {a}", status=1)
    assert "3 runs in a row failed, the last (runs/0003) with: exit status 1: no licence" in (
        result.stderr
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-- ./absent {load} {span}", "There is no program './absent'"),
        ("-- './solver.sh {load} {span}'", "a word of its own"),
        ("-- ./deck {load} {span}", "not executable"),
        ("-- ./windows {load} {span}", "Windows line ends"),
        ("-- ./solver.sh {load}", "'span' would never reach"),
        ("-- ./solver.sh {laod} {span}", "Did you mean {load}?"),
        ("-- ./solver.sh deck", "name it as a template"),
        ("-- ./solver.sh {load:d} {span}", "does not suit"),
        ("--template absent -- ./solver.sh {load} {span}", "Cannot read the template"),
        ("--template deck=../deck -- ./solver.sh", "inside a run's folder"),
        ("--template deck=stdout.txt -- ./solver.sh", "Rename the template"),
        ("--template deck --results ../out.csv -- ./solver.sh", "run's own folder"),
        ("--template deck --timeout 0 -- ./solver.sh", "number of seconds"),
        ("--template deck --folder deck -- ./solver.sh", "Cannot keep the runs' folders"),
        ("--template deck -y load -- ./solver.sh", "both an input and an output"),
        ("--template deck -y y -y z --goal minimize -- ./solver.sh", "--target"),
    ],
)
def test_a_mistake_is_named_before_any_run_is_paid_for(line, message):
    script("touch paid")
    Path(script("", "windows")).write_bytes(b"#!/bin/sh\r\ntouch paid\r\n")
    Path("deck").write_text("{load} {span}")
    result = run(f"--bounds load=0:1 --bounds span=0:1 -n 4 {line}", status=1)
    assert message in result.stderr
    assert not [*Path().rglob("paid")]
    assert not Path("runs.csv").exists() or table().empty


def test_constraints_hold_in_the_first_design_and_in_the_chosen_runs():
    script('awk "BEGIN {print \\"y =\\", $1 + 2 * $2}"')
    bounds = "--bounds a=0:1 --bounds b=0:1 --constraint 'a + b <= 0.5'"
    run(f"{bounds} -n 6 --initial 4 --workers 2 --goal maximize -- ./solver.sh {{a}} {{b}}")
    assert table().eval("a + b").max() <= 0.5 + 1e-9
