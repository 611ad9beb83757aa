import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from samples import mixed_frames, noisy_runs
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import surrogate_hub as sh

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")


@pytest.mark.slow
@pytest.mark.parametrize("backend", [None, "numpy"])
def test_passes_scikit_learns_checks(backend):
    results = check_estimator(sh.SurrogateRegressor(backend), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_search_over_kernels_takes_frames_with_text():
    x, y = mixed_frames()
    search = GridSearchCV(sh.SurrogateRegressor("numpy"), {"kernel": ["linear", "rbf"]}, cv=3)
    assert search.fit(x, y.force).best_params_ == {"kernel": "rbf"}
    mean, std = search.best_estimator_.predict(x, return_std=True)
    assert (abs(mean - y.force) < 3 * std).all()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("form", [np.asarray, list, pd.Series])
def test_cross_validation_splits_the_noise_with_the_rows(routing, form):
    (x, y), folds = noisy_runs(30), KFold(3, shuffle=True, random_state=0)
    noise, expected = np.geomspace(1e-3, 1, 30), np.empty(30)
    for train, test in folds.split(x):
        model = sh.fit(x[train], y[train], backend="numpy", noise=noise[train])
        expected[test] = model.predict(x[test]).mean
    alone = sh.SurrogateRegressor("numpy")
    piped = make_pipeline(FunctionTransformer(), alone)
    with sklearn.config_context(enable_metadata_routing=routing):
        for each, key in (
            (alone, "noise"),
            (piped, "noise" if routing else f"{piped.steps[1][0]}__noise"),
        ):
            found = cross_val_predict(each, x, y, cv=folds, params={key: form(noise)})
            assert_allclose(found, expected)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_takes_a_column_of_noise_for_each_output(routing):
    x, y = mixed_frames(30)
    noise = pd.DataFrame({"time": np.linspace(0.1, 0.2, 30), "force": np.linspace(8, 10, 30)})
    search = GridSearchCV(
        sh.SurrogateRegressor("numpy"), {"kernel": ["rbf"]}, cv=2, error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(x, y, noise=noise)
    assert_allclose(
        search.predict(x), sh.fit(x, y, backend="numpy", kernel="rbf", noise=noise).predict(x).mean
    )


def test_noise_per_row_in_the_constructor_says_how_to_cross_validate():
    (x, y), regressor = noisy_runs(30), sh.SurrogateRegressor("numpy", noise=np.full(30, 0.01))
    assert regressor.fit(x, y).score(x, y) > 0.9
    with pytest.raises(sh.SurrogateError, match="params="):
        cross_val_predict(regressor, x, y)
