"""What every backend promises, GP or not."""

import sys
from dataclasses import replace

import numpy as np

from surrogate_hub.contract import Capability, Moments
from surrogate_hub_conformance.case import Case
from surrogate_hub_conformance.check import REORDERED, REPEATED, check, require, require_same
from surrogate_hub_conformance.process_state import changes_made_by, printed_by
from surrogate_hub_conformance.strategies import any_table, plain_table, with_options
from surrogate_hub_conformance.subject import DRAWS, Subject, parts

_LEAST_VARIANCE = -1e-9  # The core takes this much for rounding.
_LARGE_BATCH = 1200  # Beyond the size at which backends work in chunks.


def _exercise(subject: Subject, case: Case) -> None:
    subject.answers(subject.fit(case), case.x_new)


@check(with_options, examples=1)
def no_side_effects(subject: Subject, case: Case) -> None:
    """Global generators, warning filters, dtypes and thread counts are left as found.

    This runs first, since a setting that an earlier fit changed would not change again.
    """
    modules = len(sys.modules)
    changed = changes_made_by(lambda: _exercise(subject, case))
    if changed and len(sys.modules) > modules:  # What a library does on import is not ours.
        changed = changes_made_by(lambda: _exercise(subject, case))
    require(not changed, f"Fitting and predicting changed {', '.join(changed)}.")


@check(with_options, examples=1)
def prints_nothing(subject: Subject, case: Case) -> None:
    """Nothing is printed, and no warning is raised other than a SurrogateWarning."""
    printed = printed_by(lambda: _exercise(subject, case))
    require(not printed, f"Fitting and predicting printed {printed[:200]!r}.")


@check(any_table, examples=3)
def shapes(subject: Subject, case: Case) -> None:
    """Every result is a float64 NumPy array of the stated shape, even for one row."""
    posterior = subject.fitted(case)
    prediction = posterior.predict(case.x_new)
    require(isinstance(prediction, Moments), f"predict returned a {type(prediction).__name__}.")
    for x in (case.x_new, case.x_new[:1]):
        m = len(x)
        stated = {"predict": (m,), "predict_mean": (m,), "covariance": (m, m), "sample": (DRAWS, m)}
        stated |= {"gradients": x.shape, "leave_one_out": (case.rows,)}
        answers = subject.answers(posterior, x)
        likelihood = answers.pop("log_likelihood", 0.0)
        require(isinstance(likelihood, float), f"log_likelihood is {likelihood!r}, not a float.")
        for label, array in answers.items():
            shape = stated[label.partition(".")[0]]
            require(isinstance(array, np.ndarray), f"{label} is a {type(array).__name__}.")
            require(array.shape == shape, f"{label} has shape {array.shape}, not {shape}.")
            require(array.dtype == np.float64, f"{label} has dtype {array.dtype}, not float64.")


@check(any_table, examples=3)
def finite_values(subject: Subject, case: Case) -> None:
    """Every result is finite, on the training rows and far from them."""
    for label, array in subject.answers(subject.fitted(case), case.x_new).items():
        require(np.isfinite(array).all(), f"{label} holds NaN or infinity.")


@check(any_table, examples=3)
def nonnegative_variances(subject: Subject, case: Case) -> None:
    """No variance is negative."""
    for label, array in subject.answers(subject.fitted(case), case.x_new).items():
        if label.endswith("_variance") and not label.startswith("gradients"):
            require(not np.any(array < _LEAST_VARIANCE), f"{label} reaches {np.min(array):.3g}.")


@check(with_options, examples=1)
def inputs_untouched(subject: Subject, case: Case) -> None:
    """No method writes into the arrays that it is given."""
    more = case.x_fresh[:2]
    originals = {"x": case.x, "y": case.y, "noise_variance": case.known_noise(case.x)}
    originals |= {"the new x": case.x_new, "the added x": more, "the added y": case.y_fresh[:2]}
    given = {name: array if array is None else array.copy() for name, array in originals.items()}
    x, y, noise, x_new, more_x, more_y = given.values()
    assert x is not None and y is not None and x_new is not None
    posterior = subject.fit(case, (x, y, noise))
    subject.answers(posterior, x_new)
    if subject.has(Capability.CONDITIONING):
        posterior.condition(more_x, more_y, case.known_noise(more))
    for name, array in given.items():
        require(np.array_equal(array, originals[name]), f"The backend wrote into {name}.")  # type: ignore[arg-type]


@check(with_options, examples=1)
def same_seed_same_answer(subject: Subject, case: Case) -> None:
    """The same rows and the same `rng` give the same model."""
    first, second = subject.fit(case), subject.fit(case)
    expected, actual = (subject.answers(each, case.x_new) for each in (first, second))
    require_same("Fitted again", actual, expected, REPEATED)


@check(plain_table, examples=1)
def posterior_is_immutable(subject: Subject, case: Case) -> None:
    """A posterior answers the same after other calls, and after its surrogate fits other rows."""
    surrogate = subject.build(case)
    posterior = subject.fit(case, surrogate=surrogate)
    before = {k: np.copy(v) for k, v in subject.answers(posterior, case.x_new).items()}
    subject.answers(posterior, -case.x_new)
    require_same("Asked again", subject.answers(posterior, case.x_new), before, REPEATED)
    subject.fit(replace(case, seed=case.seed + 1), surrogate=surrogate)
    after = subject.answers(posterior, case.x_new)
    require_same("After its surrogate fitted other rows", after, before, REPEATED)


@check(with_options, examples=3)
def batch_independence(subject: Subject, case: Case) -> None:
    """A row's prediction does not depend on the other rows in its batch, or on their order."""
    posterior, x = subject.fitted(case), case.x_new
    together = parts("predict", posterior.predict(x))
    crowd = np.concatenate([np.resize(case.x_fresh, (_LARGE_BATCH - len(x), case.columns)), x])
    batches = {
        "With one row at a time": np.hstack([posterior.predict(row[None]) for row in x]),
        "With the rows reversed": np.array(posterior.predict(x[::-1].copy()))[:, ::-1],
        "At the end of a large batch": np.array(posterior.predict(crowd))[:, -len(x) :],
    }
    for when, moments in batches.items():
        require_same(when, parts("predict", moments), together, REORDERED)
