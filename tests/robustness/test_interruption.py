"""Ctrl-C stops the work where it is, and leaves every file whole."""

import os
import signal
import subprocess
import sys
import threading
from _thread import interrupt_main
from itertools import count

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from samples import bump, inner_points, noisy_runs
from threadpoolctl import threadpool_limits

import surrogate_hub as sh
from surrogate_hub.cli import main
from surrogate_hub.tables import writing
from surrogate_hub.threads import usable_cores


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job, such as these tests, with Ctrl-C ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = noisy_runs(30)
    runs = pd.DataFrame(x, columns=["a", "b"]).assign(y=y)
    runs.to_csv("runs.csv", index=False)
    sh.fit(runs[["a", "b"]], runs["y"], backend="numpy").save("model.npz")
    (tmp_path / "result").write_text("the old result")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class CountingKernel:
    """Measures work in calls, which unlike time does not depend on the machine."""

    def __init__(self):
        self.threads, self.interrupt_at = [], None
        turns = self.turns = [count(1)]

        def function(a, b, width=0.5):
            self.threads.append(threading.get_ident())
            if next(turns[0]) == self.interrupt_at:
                interrupt_main()
            return bump(a, b, width)

        self.kernel = sh.kernels.Custom(function)

    def share_done_if_interrupted_early(self, work):
        """Do the work whole, then again with Ctrl-C a quarter of the way through."""
        with threadpool_limits(2):
            self.threads = []
            work()
            whole = len(self.threads)
            self.threads, self.turns[0], self.interrupt_at = [], count(1), whole // 4
            with pytest.raises(KeyboardInterrupt):
                work()
        return len(self.threads) / whole


def test_a_threaded_fit_stops_in_every_thread(monkeypatch):
    monkeypatch.setattr("surrogate_hub.model.parallel.fits_side_by_side", lambda *_: True)
    x, y = noisy_runs(150)
    counting = CountingKernel()
    share = counting.share_done_if_interrupted_early(
        lambda: sh.fit(x, np.column_stack([y, y**2]), backend="numpy", kernel=counting.kernel)
    )
    assert share < 0.5
    assert len(set(counting.threads)) == 2 or usable_cores() == 1


def test_a_long_prediction_stops():
    counting = CountingKernel()
    model = sh.fit(*noisy_runs(12), backend="numpy", kernel=counting.kernel)
    assert (
        counting.share_done_if_interrupted_early(lambda: model.predict(inner_points(10**5))) < 0.5
    )


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("predict model.npz runs.csv -o result", "pyarrow.csv.write_csv"),
        ("sobol model.npz --samples 64 --draws 0 --csv result", "pyarrow.csv.write_csv"),
        ("fit runs.csv -y y --backend numpy --save result", "numpy.lib.format.write_array"),
    ],
)
def test_a_half_written_file_never_replaces_the_old_one(folder, monkeypatch, line, step):
    calls = count()
    monkeypatch.setattr(writing, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(step, lambda *_, **__: next(calls) and signal.raise_signal(signal.SIGINT))
    before = contents(folder)
    assert CliRunner().invoke(main, line).exit_code == 130
    assert contents(folder) == before


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_during_the_report_keeps_the_model_and_the_old_report(folder, sent, status):
    line = "fit runs.csv -y y --backend numpy --no-validate --save new.npz --report result"
    before = contents(folder)
    command = [sys.executable, "-u", "-m", "surrogate_hub", *line.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stdout if b"Backend: numpy" in line)  # The report is next.
        process.send_signal(sent)
        notes = process.communicate()[1]
    assert (process.returncode, notes.strip()) == (status, b"Saved the model to new.npz.")
    assert sh.load("new.npz").outputs == ("y",)
    os.remove("new.npz")
    assert contents(folder) == before
