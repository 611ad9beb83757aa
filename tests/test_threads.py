import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from samples import inner_points, noisy_runs, peak_bytes
from surrogate_hub_backends.numpy_gp.backend import NumpyGP
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import surrogate_hub as sh
from surrogate_hub import threads
from surrogate_hub.threads import parallel_map, serial_blas


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 8, raising=False)


def test_the_answer_does_not_depend_on_threads_and_their_count_is_restored():
    x, y = noisy_runs(520)
    answers = []
    for count in (1, 2):
        with threadpool_limits(count, "blas"):
            before = threadpool_info()
            model = sh.fit(x, np.c_[y, y**2], backend="numpy")
            with ThreadPoolExecutor(3) as pool:
                answers += pool.map(lambda _, m=model: m.predict(inner_points(600)).std, range(3))
            assert threadpool_info() == before
    assert all((answer == answers[0]).all() for answer in answers)


def test_nested_results_are_freed_while_the_other_thread_is_busy():
    both = threading.Barrier(2, timeout=20)

    def work(_):
        both.wait()
        for _ in range(50):
            parallel_map(np.ones, [100_000, 100_000])
        both.wait()

    with threadpool_limits(2, "blas"):
        assert peak_bytes(lambda: parallel_map(work, [0, 1])) < 10e6


def test_an_interrupt_reaches_work_in_another_thread():
    both_began, stopped = threading.Barrier(2, timeout=20), threading.Event()

    def work(_):
        both_began.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        try:
            for _ in range(2000):
                parallel_map(stopped.wait, [0.01])
        except Exception:
            stopped.set()

    with threadpool_limits(2, "blas"), pytest.raises(KeyboardInterrupt):
        parallel_map(work, [0, 1])
    assert stopped.wait(5)


def test_small_fits_in_threads_take_turns():
    callers = []

    def kernel(a, b, length=1.0):
        callers.append(threading.get_ident())
        return np.exp(-((a - b.T) ** 2) / length**2)

    x, start = np.linspace(0, 1, 30)[:, None], threading.Barrier(2)

    def fit(_):
        start.wait()
        return NumpyGP(sh.kernels.Custom(kernel)).fit(
            x, np.sin(9 * x[:, 0]), rng=np.random.default_rng(0)
        )

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit, range(2))
    assert np.count_nonzero(np.diff(callers)) == 1
    assert first.log_likelihood() == second.log_likelihood()


def blas_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def counts_inside():
    with serial_blas():
        return blas_counts()


def threads_used():
    """Return how many threads a long map runs in."""

    def work(_):
        threading.Event().wait(0.005)
        return threading.get_ident()

    return len(set(parallel_map(work, range(40))))


def test_the_user_controls_blas_after_a_pool_has_predicted():
    model = sh.fit(*noisy_runs(), backend="numpy")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.predict, inner_points()).result()
        for count in (2, 3):
            with threadpool_limits(count, "blas"):
                assert blas_counts() == {count}
                assert pool.submit(counts_inside).result() == {1}
                assert blas_counts() == {count}


def test_a_pool_controls_blas_after_the_main_thread_has_predicted():
    def limited():
        with threadpool_limits(3, "blas"):
            return blas_counts()

    counts_inside()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {3}


def test_the_count_returns_when_the_first_thread_in_is_not_the_last_out():
    entered, may_leave = threading.Event(), threading.Event()

    def hold():
        with serial_blas():
            entered.set()
            may_leave.wait(20)

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        with serial_blas():
            held = pool.submit(hold)
            assert entered.wait(20)
        may_leave.set()
        held.result()
        assert blas_counts() == {2}


class Mkl(threading.local):
    """MKL's documented counts: a thread's own overrides the global one, unless it is 0."""

    internal_api, own, everywhere = "mkl", 0, 4

    def get_num_threads(self):
        return self.own or Mkl.everywhere

    def set_num_threads(self, count):
        previous, self.own = self.own, count
        return previous


@pytest.fixture
def only_blas(monkeypatch):
    def install(*libraries):
        found = SimpleNamespace(lib_controllers=libraries)
        monkeypatch.setattr(ThreadpoolController, "select", lambda *_, **__: found)
        threads._blas_libraries.cache_clear()

    yield install
    threads._blas_libraries.cache_clear()


def test_mkl_is_held_in_every_thread_and_follows_its_global_count_again(only_blas):
    only_blas(mkl := Mkl())
    all_four = threading.Barrier(4, timeout=20)

    def count(_):
        all_four.wait()
        return mkl.get_num_threads()

    assert parallel_map(count, range(4)) == [1] * 4
    assert mkl.own == 0


def test_a_threads_own_limit_reaches_nested_work(only_blas):
    only_blas(mkl := Mkl())
    mkl.set_num_threads(2)
    both = threading.Barrier(2, timeout=20)

    def nested(_):
        both.wait()
        return threads_used()

    assert max(parallel_map(nested, range(2))) <= 2
    assert mkl.own == 2


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"])
def test_the_environment_limits_a_blas_that_is_not_seen(only_blas, monkeypatch, name):
    only_blas()
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads_used() > 2
    monkeypatch.setenv(name, "1")
    assert threads_used() == 1


def test_no_more_threads_run_than_there_are_usable_cores(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    with threadpool_limits(4, "blas"):
        assert threads_used() == 2
