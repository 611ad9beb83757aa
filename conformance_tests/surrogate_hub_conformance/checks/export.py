"""What a backend that can be exported promises."""

import numpy as np

from surrogate_hub.contract import Capability
from surrogate_hub.errors import BackendError
from surrogate_hub.export import tracing
from surrogate_hub.export.graph import evaluate
from surrogate_hub_conformance.case import Case
from surrogate_hub_conformance.check import check, require_same
from surrogate_hub_conformance.strategies import with_options
from surrogate_hub_conformance.subject import Refused, Subject, parts

_TOLERANCE = 1e-6  # That of `model.export`.


@check(with_options, Capability.EXPORT, examples=3)
def description_is_the_prediction(subject: Subject, case: Case) -> None:
    """`describe` can be traced, and its steps give what `predict` does."""
    posterior, row = subject.fitted(case), tracing.inputs(case.columns)
    try:
        moments = posterior.describe(row)
    except BackendError as error:
        raise Refused(str(error)) from error
    values = evaluate([row.step_of(part) for part in moments], case.x_new)
    described = parts("predict", [np.squeeze(each) for each in values])
    require_same(
        "Described", described, parts("predict", posterior.predict(case.x_new)), _TOLERANCE
    )
