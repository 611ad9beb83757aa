"""A fitted model can predict from several threads, and be sent to another process."""

import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import bump, inner_points, mixed_frames, noisy_runs

import surrogate_hub as sh

THREADS = 4
QUICK = {"dmgp": {"steps": 5}}
KINDS = {
    **{name: {"backend": name, **QUICK.get(name, {})} for name in sh.backends()},
    "gpytorch, inducing": {"backend": "gpytorch", "inducing": 6, "steps": 2},
    "hetgpy, varying": {"backend": "hetgpy", "noise": "varying"},
    "numpy, varying": {"backend": "numpy", "noise": "varying"},
    "numpy, noise per row": {"backend": "numpy", "noise": np.linspace(0.01, 0.02, 24)},
    "numpy, custom kernel": {"backend": "numpy", "kernel": sh.kernels.Custom(bump)},
}


@pytest.fixture(scope="module")
def worker():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def spreads(prediction):
    return prediction.mean, prediction.latent_std, prediction.noise_std


def predict_at_once(model, batches):
    start = threading.Barrier(len(batches))

    def predict(batch):
        start.wait()
        return [model.predict(batch) for _ in range(3)]

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # So that the threads do interleave within so short a call.
    try:
        with ThreadPoolExecutor(len(batches)) as pool:
            return list(pool.map(predict, batches))
    finally:
        sys.setswitchinterval(usual)


@pytest.mark.parametrize("kind", KINDS)
def test_threads_and_a_worker_process_predict_the_same(kind, worker):
    if not sh.backends()[KINDS[kind]["backend"]].installed:
        pytest.skip("the backend is not installed")
    model = sh.fit(*noisy_runs(24), **KINDS[kind])
    batches = np.split(inner_points(5 * THREADS), THREADS)
    # The threads go first, while whatever the model caches is still to be filled.
    for batch, predictions in zip(batches, predict_at_once(model, batches), strict=True):
        for prediction in predictions:
            assert_allclose(spreads(prediction), spreads(model.predict(batch)), rtol=1e-12)
    remote = worker.submit(model.predict, batches[0]).result()
    # A library's model is solved again on arrival, so it agrees only to rounding.
    assert_allclose(spreads(remote), spreads(model.predict(batches[0])), rtol=1e-9)


def test_names_categories_and_logs_survive_pickling():
    x, y = mixed_frames(30)
    model = sh.fit(x, y.assign(flat=1.0), backend="numpy", log="time", calibrate=True)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.predict(x).to_frame().equals(model.predict(x).to_frame())
    assert copy.summary() == model.summary()
