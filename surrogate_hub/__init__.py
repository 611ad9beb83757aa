"""Replace an expensive simulator with a fitted model that knows its own error."""

from typing import Any

from surrogate_hub import kernels
from surrogate_hub.analysis.comparison import Comparison, compare
from surrogate_hub.analysis.scores import Scores
from surrogate_hub.analysis.validation import validate
from surrogate_hub.contract import (
    BackendInfo,
    Capability,
    Moments,
    Posterior,
    State,
    Surrogate,
    backends,
    hookimpl,
)
from surrogate_hub.errors import BackendError, SurrogateError, SurrogateWarning
from surrogate_hub.kernels import Fixed, Parameter
from surrogate_hub.model.files import load
from surrogate_hub.model.fitting import fit
from surrogate_hub.model.model import Model
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.tables import read_table

__all__ = [
    "BackendError",
    "BackendInfo",
    "Capability",
    "Comparison",
    "Fixed",
    "Model",
    "Moments",
    "Parameter",
    "Posterior",
    "Prediction",
    "Scores",
    "State",
    "Surrogate",
    "SurrogateError",
    "SurrogateWarning",
    "backends",
    "compare",
    "fit",
    "hookimpl",
    "kernels",
    "load",
    "read_table",
    "validate",
]


def __getattr__(name: str) -> Any:
    # These two are slow to import, so they wait until they are asked for.
    if name == "SurrogateRegressor":
        from surrogate_hub.estimator import SurrogateRegressor

        return SurrogateRegressor
    if name == "__version__":
        from importlib.metadata import version

        return version("surrogate-hub")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
