"""`loop` with several runs at once."""

import signal
import threading
import time
from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
import pytest
from processes import wait_until
from scipy.spatial.distance import pdist
from tqdm import tqdm

import surrogate_hub as sh
from surrogate_hub import progress
from surrogate_hub.planning import configuration, workers

UNIT = {"a": (0, 1), "b": (0, 1)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loop(function, runs, bounds=UNIT, **options):
    return sh.loop(function, bounds, runs, "runs.csv", **{"backend": "numpy"} | options)


def wavy(a, b):
    return np.sin(5 * a) + np.cos(4 * b)


def written():
    return pd.read_csv("runs.csv")


@pytest.fixture
def choices(monkeypatch):
    """Collect how many runs each fitted model had, and the runs then pending."""
    seen, suggest_rows = [], configuration.suggest_rows

    def watched(model, space, count, goal, pending, *rest, **named):
        seen.append((len(model.runs.x), pending))
        return suggest_rows(model, space, count, goal, pending, *rest, **named)

    monkeypatch.setattr(configuration, "suggest_rows", watched)
    return seen


@pytest.mark.parametrize("own_executor", [False, True])
def test_as_many_runs_go_on_at_once_as_there_are_workers_and_no_more(own_executor):
    together, threads = threading.Barrier(3, timeout=30), set()

    def simulator(a, b):
        threads.add(threading.current_thread())
        together.wait()
        return wavy(a, b)

    with ThreadPoolExecutor(3, "given") as pool:
        runs = loop(simulator, 9, **({"executor": pool} if own_executor else {"workers": 3})).runs
    assert [each.name.startswith("given") for each in threads] == [own_executor] * 3
    assert runs.y.tolist() == pytest.approx(wavy(runs.a, runs.b).tolist())
    assert pdist(runs[["a", "b"]]).min() > 0.05


def test_a_slow_run_holds_up_no_other_and_is_pending_in_every_choice(choices):
    calls = count()

    def simulator(a, b):
        if next(calls) == 0:
            wait_until(lambda: len(written()) == 8)
        return wavy(a, b)

    slow = loop(simulator, 9, workers=2).runs[["a", "b"]].iloc[-1].tolist()
    assert [known for known, _ in choices] == [5, 6, 7]
    assert all(np.asarray(pending).tolist() == [slow] for _, pending in choices)


@pytest.mark.parametrize(("is_long", "is_ahead"), [(True, True), (False, False)])
def test_runs_are_chosen_ahead_only_if_waiting_would_cost_much(
    choices, monkeypatch, is_long, is_ahead
):
    if is_long:
        monkeypatch.setattr(workers, "_SHORT_RUN_SECONDS", 0.01)
    loop(lambda a, b: time.sleep(0.05) or wavy(a, b), 9, workers=2)
    assert any(pending is not None and len(pending) >= 2 for _, pending in choices) == is_ahead


def test_a_run_is_written_while_a_fit_is_still_going_on():
    calls, is_fitting = count(), threading.Event()

    def simulator(a, b):
        assert next(calls) or is_fitting.wait(30)
        return wavy(a, b)

    def until(model):
        is_fitting.set()
        wait_until(lambda: len(written()) == 6)
        return True

    assert len(loop(simulator, 20, workers=2, until=until).runs) == 6


@pytest.mark.parametrize("count", [1, 3])
def test_until_ends_the_loop_and_keeps_the_runs_in_progress(count):
    paid = []

    def simulator(a, b):
        paid.append(a)
        time.sleep(0.05)
        return wavy(a, b)

    runs = loop(simulator, 40, initial=6, workers=count, until=lambda m: len(m.runs.x) >= 7).runs
    assert 7 <= len(runs) < 7 + 2 * count - 1 and sorted(runs.a) == sorted(paid)


def test_ctrl_c_keeps_a_function_that_ends_soon_after():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    together = threading.Barrier(2, interrupt_main, timeout=30)

    def simulator(a, b):
        together.wait()
        time.sleep(1.5)
        return a

    with pytest.raises(KeyboardInterrupt):
        loop(simulator, 9, workers=2)
    signal.signal(signal.SIGINT, usual)
    assert written().y.tolist() == written().a.tolist() and len(written()) == 2


def test_a_mistake_in_the_goal_stops_it_once_the_runs_in_progress_are_kept():
    together = threading.Barrier(3, timeout=30)

    def simulator(a, b):
        together.wait()
        return {"mass": a, "life": b}

    with pytest.raises(sh.SurrogateError, match="needs one output"), pytest.warns(match="Waiting"):
        loop(simulator, 9, workers=3, goal="minimize")
    assert len(written()) == 3


def test_no_setting_is_run_twice_when_there_are_few():
    with pytest.warns(sh.SurrogateWarning, match="setting"):
        runs = loop(lambda n: n * n, 9, {"n": {1, 2, 3, 4, 5}}, workers=3).runs
    assert sorted(runs.n) == [1, 2, 3, 4, 5]


@pytest.mark.filterwarnings("ignore:Run .* failed")
def test_a_function_that_never_works_stops_the_workers():
    with pytest.raises(sh.SurrogateError, match=r"in a row failed.*ZeroDivisionError"):
        loop(lambda a, b: 1 / 0, 100, workers=3, initial=6)
    assert 6 <= len(written()) <= 8


@pytest.mark.parametrize("option", ["workers", "executor", "until"])
def test_a_bad_option_is_refused(option):
    with pytest.raises(sh.SurrogateError, match=option):
        loop(wavy, 4, **{option: -1})


def test_the_runs_follow_a_correlation():
    bounds = {"a": "norm(0,1)", "b": "norm(0,1)"}
    runs = loop(wavy, 14, bounds, correlation={("a", "b"): 0.98}, initial=10, workers=2).runs
    assert runs.a.corr(runs.b) > 0.9


def test_a_narrow_terminal_shows_the_best_result_whole_or_not_at_all(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr("tqdm.tqdm", partial(tqdm, ncols=72, mininterval=0))
    results = {"y": 1.23456e-7, "z": 7.65432e9}
    loop(lambda a, b: results, 2, goal=dict.fromkeys(results, "minimize"))
    assert (
        "2/2 done, 0 running, 0 failed, best y = 1.23456e-07, best z =…" in capsys.readouterr().err
    )
