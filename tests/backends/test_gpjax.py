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
