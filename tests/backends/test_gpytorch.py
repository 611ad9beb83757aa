import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, noisy_runs, smooth

import surrogate_hub as sh

gpytorch = pytest.importorskip("gpytorch")
torch = pytest.importorskip("torch")


def test_the_native_model_makes_the_predictions():
    model, new = sh.fit(*noisy_runs(), backend="gpytorch"), inner_points()
    native, scaling = model.native, model.parts[0].scaling
    assert isinstance(native, gpytorch.models.ExactGP)
    run = native.likelihood(native(torch.tensor(scaling.x(new))))
    assert_allclose(scaling.y_shift + scaling.y_scale * run.mean.numpy(), model.predict(new).mean)
    assert_allclose(scaling.y_scale * run.stddev.numpy(), model.predict(new).std)


@pytest.mark.parametrize("options", [{}, {"inducing": 8, "batch_size": 16, "steps": 3}])
def test_leaves_the_generator_the_dtype_and_the_settings_alone(options):
    def state():
        switches = gpytorch.settings.fast_pred_var, gpytorch.settings.fast_computations.solves
        generator = torch.get_rng_state().tolist()
        return generator, torch.get_default_dtype(), [switch.on() for switch in switches]

    before = state()
    sh.fit(*noisy_runs(), backend="gpytorch", mean="linear", **options).gradient(inner_points())
    assert state() == before


def test_works_inside_a_callers_inference_mode():
    expected = sh.fit(*noisy_runs(), backend="gpytorch").gradient(inner_points())
    with torch.inference_mode():
        assert_allclose(
            sh.fit(*noisy_runs(), backend="gpytorch").gradient(inner_points()), expected
        )


@pytest.mark.parametrize("batch_size", [None, 100])
def test_an_inducing_model_discounts_rows_known_to_be_noisy(batch_size):
    (x, y), new = noisy_runs(400, noise=0.02), inner_points()
    spoiled = np.arange(400) % 2 == 0
    options = {"inducing": 25, "batch_size": batch_size, "steps": 15}
    noise = np.where(spoiled, 100.0, 0.02**2)
    model = sh.fit(x, y + 10 * spoiled, backend="gpytorch", noise=noise, **options)
    assert isinstance(model.native, gpytorch.models.ApproximateGP)
    assert_allclose(model.predict(new).mean, smooth(new), atol=0.03)
