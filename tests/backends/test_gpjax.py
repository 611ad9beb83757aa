import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, noisy_runs

import surrogate_hub as sh

gpjax = pytest.importorskip("gpjax")
jax = pytest.importorskip("jax")


def test_the_native_posterior_holds_the_runs_alone_and_makes_the_predictions():
    model, new = sh.fit(*noisy_runs(40), backend="gpjax"), inner_points()
    scaling = model.parts[0].scaling
    assert isinstance(model.native, gpjax.Posterior)
    assert model.native.train_data.n == 40
    with jax.enable_x64(True):
        mean = jax.jit(lambda x: model.native(x).mean)(scaling.x(new))
    assert_allclose(scaling.y_shift + scaling.y_scale * np.asarray(mean), model.predict(new).mean)


def test_other_sizes_of_table_and_prediction_compile_nothing(caplog):
    model = sh.fit(*noisy_runs(40), backend="gpjax")
    for rows in (1, 200, 1000):
        model.predict(inner_points(rows))
    with jax.log_compiles():
        model = sh.fit(*noisy_runs(53, seed=1), backend="gpjax")
        for rows in (2, 33, 129, 700, 1025, 3000):
            model.predict(inner_points(rows))
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text


def test_an_inducing_model_refuses_noise_per_row():
    with pytest.raises(sh.BackendError, match="does not offer row noise"):
        sh.fit(*noisy_runs(40), backend="gpjax", inducing=8, noise=np.linspace(0.01, 0.02, 40))


WITH_AN_ABSENT_DEFAULT_DEVICE = """
import pickle
import jax, numpy as np, pytest, surrogate_hub as sh
jax.config.update("jax_default_device", "tpu")
x = np.random.default_rng(0).random((20, 2))
for options in ({}, {"inducing": 4, "batch_size": 8, "steps": 1}):
    model = sh.fit(x, np.sin(5 * x[:, 0]), backend="gpjax", device="cpu", **options)
    pickle.loads(pickle.dumps(model)).predict(x), model.covariance(x), model.native
with pytest.raises(RuntimeError, match="tpu"):
    jax.numpy.ones(3)
"""


def test_neither_the_import_nor_a_fit_on_the_cpu_touches_the_default_device():
    subprocess.run([sys.executable, "-c", WITH_AN_ABSENT_DEFAULT_DEVICE], check=True, timeout=300)


def test_the_callers_strict_modes_change_nothing():
    def predicted():
        return sh.fit(*noisy_runs(40, noise=0), backend="gpjax").predict(inner_points()).mean

    expected = predicted()
    with (
        jax.debug_nans(True),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
        jax.transfer_guard("disallow"),
    ):
        assert (predicted() == expected).all()
