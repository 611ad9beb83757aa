"""`loop` through other processes: a pool, and a real Dask cluster."""

import multiprocessing
import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from processes import HANG, at_work, needs_sh, script, wait_until

import surrogate_hub as sh

pytestmark = [needs_sh, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loop(function, runs, executor):
    return sh.loop(function, {"a": (0, 1)}, runs, "runs.csv", executor=executor, backend="numpy")


def same(a):
    return a


def test_a_pool_of_processes_and_what_it_cannot_take():
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        runs = loop(same, 5, pool).runs
        assert runs.y.tolist() == runs.a.tolist() and len(runs) == 5
        with pytest.raises(sh.SurrogateError, match=r"executor lost the run.*local object"):
            loop(lambda a: a, 7, pool)
        with pytest.raises(BrokenExecutor):
            pool.submit(os._exit, 1).result()
        with pytest.raises(sh.SurrogateError, match="executor took no run"):
            loop(same, 7, pool)
    assert loop(same, 5, None).runs.equals(runs)  # Neither fault was blamed on a setting.


def test_a_run_that_a_scheduler_ends_is_tried_again_but_not_for_ever():
    text = 'case $PWD in */0002|*/0003) ;; *) kill $PPID; exec sleep 60;; esac; echo "y = $1"'
    with ThreadPoolExecutor(1) as pool, pytest.raises(sh.SurrogateError, match="0006 was ended"):
        loop(sh.Program([script(text), "{a}"]), 3, pool)
    assert loop(same, 2, None).runs.folder.tolist() == ["runs/0002", "runs/0003"]
    assert at_work() == []


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.slow
def test_a_dask_worker_dies_and_its_run_is_ended_and_made_again(client):
    solver = script(f'case $PWD in */0003) {HANG};; esac; echo "y = $1"')
    with ThreadPoolExecutor(1) as background:
        study = background.submit(loop, sh.Program([solver, "{a}"]), 6, client.get_executor())
        wait_until(Path("runs/0003/hanging").exists)
        workers = client.run(os.getpid).values()
        (victim,) = [p for p in at_work("runs/0003")[0].parents() if p.pid in workers]
        psutil.Process(victim.pid).kill()
        runs = study.result(60).runs
    assert len(runs) == 6 and runs.y.tolist() == runs.a.tolist()
    lost = Path("runs/0003/hub-run.json").read_text()
    assert sum(repr(a) in lost for a in runs.a) == 1 and "runs/0003" not in {*runs.folder}
    wait_until(lambda: not at_work(), seconds=20)


@pytest.mark.slow
def test_a_dask_client_runs_a_function_and_its_failures_come_back(client):
    def simulator(a):
        if a > 0.75:
            raise OSError("no mesh")
        return {"process": os.getpid()}

    with pytest.warns(sh.SurrogateWarning, match="OSError: no mesh"):
        runs = loop(simulator, 4, client).runs
    assert runs.failure[runs.a > 0.75].tolist() == ["OSError: no mesh"]
    assert {*runs.process.dropna()} <= {*client.run(os.getpid).values()}
