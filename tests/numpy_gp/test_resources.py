import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from samples import inner_points, noisy_runs
from surrogate_hub_backends.numpy_gp.backend import NumpyGP
from threadpoolctl import threadpool_info, threadpool_limits

import surrogate_hub as sh
from surrogate_hub.threads import parallel_map


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kernel", ["rbf", "matern52"])
def test_a_fit_holds_under_five_square_arrays(kernel):
    x, y = noisy_runs(1000, d=25)
    sh.fit(x[:20], y[:20], backend="numpy")
    assert peak_bytes(lambda: sh.fit(x, y, kernel=kernel, backend="numpy", starts=1)) < 5 * 8e6


@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame])
def test_prediction_memory_grows_only_with_its_result(form):
    model = sh.fit(*noisy_runs(60, d=10), backend="numpy")
    few, many = form(inner_points(50_000, 10)), form(inner_points(400_000, 10))
    growth = peak_bytes(lambda: model.predict(many)) - peak_bytes(lambda: model.predict(few))
    assert growth < 3 * 8 * 350_000 + 2e6


def test_replicates_cost_only_their_settings():
    x, y = noisy_runs(40)
    x, y = (
        np.tile(x, (2500, 1)),
        np.tile(y, 2500) + np.random.default_rng(0).normal(0, 0.5, 100_000),
    )
    model = sh.fit(x, y, backend="numpy")  # As distinct rows these would need 80 GB.
    assert model.hyperparameters["y"]["noise_variance"] == pytest.approx(0.25, rel=0.02)


def test_too_many_rows_are_refused_before_allocating():
    x, y = noisy_runs(400_000)

    def refused():
        with pytest.raises(sh.SurrogateError, match=r"400,000 distinct settings needs about .* GB"):
            sh.fit(x, y, backend="numpy")

    assert peak_bytes(refused) < 2e8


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
