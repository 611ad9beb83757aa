"""However `surrogate-hub run` is stopped, it loses no finished run and leaves no process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from processes import HANG, at_work, needs_sh, script, wait_until

from surrogate_hub.cli import main

pytestmark = [needs_sh, pytest.mark.slow]
LINE = "run runs.csv --bounds a=0:1 -n 4 --workers {} -- ./solver.sh {{a}}"
# The first run is quick, the second waits to be let go, and the rest hang until the loop resumes.
SOLVER = f"""
case $PWD in
    */0001) ;;
    */0002) touch waiting; until [ -e ../../go ]; do sleep 0.05; done;;
    *) if [ ! -e ../../resumed ]; then {HANG} fi;;
esac
echo $1 >> ../../paid
echo "y = $1"
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script(SOLVER)
    started = []

    def start(workers):
        process = subprocess.Popen(
            [sys.executable, "-m", "surrogate_hub", *LINE.format(workers).split()],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell starts a background job, such as these tests, with Ctrl-C ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        wait_until(Path("runs/0002/waiting").exists)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def resume_and_check(workers):
    Path("resumed").touch()
    result = CliRunner().invoke(main, LINE.format(workers).split())
    assert result.exit_code == 0, result.output
    runs = pd.read_csv("runs.csv", dtype=str)
    assert sorted(runs.y) == sorted(runs.a) == sorted(Path("paid").read_text().split())
    assert runs.a.nunique() == len(runs) == 4 and runs.failure.isna().all()


@pytest.mark.parametrize(("name", "workers", "status"), [("SIGINT", 2, 130), ("SIGTERM", 1, 143)])
def test_ctrl_c_or_a_schedulers_signal(start, name, workers, status):
    process = start(workers)
    Path("go").touch()
    wait_until(lambda: len([*Path("runs").glob("*/hanging")]) == workers)
    os.killpg(process.pid, getattr(signal, name))
    assert "give the same command to resume" in process.communicate(timeout=30)[1]
    assert process.returncode == status and at_work() == []
    assert len(pd.read_csv("runs.csv")) == 2
    resume_and_check(workers)


def test_a_kill_even_between_a_runs_end_and_its_row(start):
    process = start(2)
    wait_until(Path("runs/0003/hanging").exists)
    process.send_signal(signal.SIGSTOP)
    Path("go").touch()
    wait_until(lambda: "seconds" in Path("runs/0002/hub-run.json").read_text())
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not at_work(), seconds=20)
    assert len(pd.read_csv("runs.csv")) == 1
    resume_and_check(2)
