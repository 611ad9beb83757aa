"""Running one check on one backend: generate, shrink, and say what happened."""

import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum, auto
from tempfile import TemporaryDirectory

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, configuration

from surrogate_hub_conformance.case import Case
from surrogate_hub_conformance.check import Broken, Check
from surrogate_hub_conformance.process_state import quietly
from surrogate_hub_conformance.strategies import Family, Profile
from surrogate_hub_conformance.subject import Refused, Subject

_THOROUGH_FACTOR = 8
_SHRINKING_SECONDS = 3.0
_FRAMES_SHOWN = 3


class Status(StrEnum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()  # The backend does not declare what the check needs.
    REFUSED = auto()  # The backend refused every example, so nothing was checked.


@dataclass(frozen=True)
class Outcome:
    """How one check ended.

    Attributes:
        detail: What broke, why nothing was checked, or how many examples were.
        example: The simplest failing case found.
        lacking: What the backend would have to declare, if the check was skipped.
    """

    check: Check
    status: Status
    detail: str
    example: Case | None = None
    lacking: Sequence[str] = ()


def run_check(
    check: Check, subject: Subject, profile: Profile, example: Case | None = None
) -> Outcome:
    """Search for a case that breaks the check's promise, or try only `example`."""
    if lacking := check.lacking(subject):
        return Outcome(
            check, Status.SKIPPED, f"does not declare {', '.join(lacking)}", None, lacking
        )
    trials = _Trials(check, subject)
    if example is not None:
        with suppress(Broken):
            trials.attempt(example)
        return trials.outcome()
    count = check.examples * (_THOROUGH_FACTOR if profile.thorough else 1)
    with _hypothesis_files_elsewhere(), suppress(Broken):
        for index, family in enumerate(check.families(subject.info, profile)):
            _search(trials, family, count, seed=1000 * profile.seed + index)
    return trials.outcome()


def _search(trials: "_Trials", family: Family, count: int, seed: int) -> None:
    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),  # Not whichever the author's tests loaded.
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(family)
    def promise_holds(case: Case) -> None:
        trials.attempt(case)

    promise_holds()


class _Trials:
    """Each case's verdict. It is reached once, so an erratic backend cannot confuse the search."""

    def __init__(self, check: Check, subject: Subject) -> None:
        self._check, self._subject = check, subject
        self._passed: set[Case] = set()
        self._refused: dict[Case, str] = {}
        self._failed: dict[Case, str] = {}
        self._simplest: Case | None = None
        self._deadline = np.inf

    def attempt(self, case: Case) -> None:
        known = case in self._passed or case in self._refused or case in self._failed
        if not known and time.monotonic() < self._deadline:
            self._judge(case)
        if case in self._failed:
            self._simplest = case  # Hypothesis ends on its simplest.
            self._deadline = min(self._deadline, time.monotonic() + _SHRINKING_SECONDS)
            raise Broken(self._failed[case])

    def _judge(self, case: Case) -> None:
        try:
            with quietly():
                self._check.verify(self._subject, case)
            self._passed.add(case)
        except Refused as refusal:
            self._refused[case] = str(refusal)
        except Broken as broken:
            self._failed[case] = str(broken)
        except Exception as error:
            frames = traceback.format_tb(error.__traceback__, limit=-_FRAMES_SHOWN)
            self._failed[case] = f"It raised {error!r}\n{''.join(frames).rstrip()}"

    def outcome(self) -> Outcome:
        check, passed, refused = self._check, len(self._passed), len(self._refused)
        if self._simplest is not None:
            return Outcome(check, Status.FAILED, self._failed[self._simplest], self._simplest)
        if passed:
            detail = f"{passed} example{'s' * (passed > 1)}"
            detail += f", {refused} refused" if refused else ""
            return Outcome(check, Status.PASSED, detail)
        if refused:
            reason = next(iter(self._refused.values()))
            return Outcome(check, Status.REFUSED, f"every example was refused: {reason}")
        lacking = "a kernel that the check can use"
        return Outcome(check, Status.SKIPPED, f"does not declare {lacking}", None, [lacking])


@contextmanager
def _hypothesis_files_elsewhere() -> Iterator[None]:
    """Hypothesis keeps caches in the working folder, even without a database."""
    before = getattr(configuration, "__hypothesis_home_directory", None)
    with TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(before)
