import pytest
from samples import mixed_frames
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import surrogate_hub as sh

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")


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
