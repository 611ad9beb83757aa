import numpy as np
import pandas as pd
import pytest
from samples import inner_points, noisy_runs, peak_bytes

import surrogate_hub as sh


@pytest.mark.parametrize("kernel", ["rbf", "matern52"])
def test_a_fit_holds_under_five_square_arrays(kernel):
    x, y = noisy_runs(1000, d=25)
    sh.fit(x[:20], y[:20], backend="numpy")
    assert peak_bytes(lambda: sh.fit(x, y, kernel=kernel, backend="numpy", starts=1)) < 5 * 8e6


@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame])
def test_prediction_memory_grows_only_with_its_result(form):
    model = sh.fit(*noisy_runs(60, d=10), backend="numpy")
    few, many = form(inner_points(50_000, 10)), form(inner_points(400_000, 10))
    model.predict(few[:5])  # What it imports does not count.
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
