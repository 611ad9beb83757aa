"""Any backend as a scikit-learn regressor."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "SurrogateRegressor needs scikit-learn. Run: pip install 'surrogate-hub[sklearn]'"
    ) from error

from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.fitting import fit


class SurrogateRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """The parameters are those of `sh.fit`; the fitted `Model` is `model_`."""

    # Noise that is passed is meant for this estimator, so routing needs no `set_fit_request`.
    __metadata_request__fit: ClassVar = {"noise": True}

    def __init__(
        self,
        backend: str | type | None = None,
        *,
        kernel: Any = None,
        mean: Any = None,
        noise: Any = None,
        log: Any = None,
        log_inputs: Any = None,
        output_bounds: Any = None,
        outliers: bool | str | None = None,
        calibrate: bool | None = None,
        categories: Any = (),
        random_state: Any = 0,
        backend_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.backend = backend
        self.kernel = kernel
        self.mean = mean
        self.noise = noise
        self.log = log
        self.log_inputs = log_inputs
        self.output_bounds = output_bounds
        self.outliers = outliers
        self.calibrate = calibrate
        self.categories = categories
        self.random_state = random_state
        self.backend_options = backend_options

    def fit(self, X: Any, y: Any, noise: Any = None) -> Self:
        """Fit `model_` to the runs, and return the estimator.

        `noise` is a known variance per row, or a column of them per output, and replaces the
        parameter of that name. Given here, cross-validation splits it with the rows.
        """
        is_frame = hasattr(X, "columns")
        # Frames go through as they are, to keep their names and text columns.
        checked = validate_data(
            self,
            X,
            y,
            skip_check_array=is_frame,
            multi_output=True,
            y_numeric=True,
            ensure_min_samples=2,
        )
        options = self.get_params(deep=False)
        seed, own = options.pop("random_state"), options.pop("backend_options") or {}
        if noise is not None:
            options["noise"] = noise
        elif np.ndim(self.noise) and len(self.noise) != len(y):
            raise SurrogateError(
                f"noise has {len(self.noise)} rows, but X has {len(y)}. Cross-validation splits "
                "it only as a parameter of fit: pass params={'noise': variances}, or "
                "search.fit(X, y, noise=variances)."
            )
        if isinstance(seed, np.random.RandomState):
            seed = int(seed.randint(2**31))
        y = y if hasattr(y, "columns") or hasattr(y, "name") else checked[1]
        self.model_ = fit(checked[0], y, seed=seed, progress=False, **options, **own)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the mean and, if asked, the standard deviation of a new run."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, skip_check_array=hasattr(X, "columns"))
        prediction = self.model_.predict(rows)
        return (prediction.mean, prediction.std) if return_std else prediction.mean
