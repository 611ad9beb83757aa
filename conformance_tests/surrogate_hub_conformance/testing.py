"""The suite under pytest."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import pytest

from surrogate_hub.contract import BackendInfo
from surrogate_hub_conformance.checks import CHECKS
from surrogate_hub_conformance.report import explanation
from surrogate_hub_conformance.runner import Status, run_check
from surrogate_hub_conformance.strategies import Profile
from surrogate_hub_conformance.subject import Subject


def conformance_test(
    backend: str | type | BackendInfo,
    *,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    thorough: bool = False,
) -> Callable[[str], None]:
    """Return a test with one id per check. Assign it to a name that begins with `test_`."""
    # Found when first run, so that a missing backend fails these tests and not the collection.
    subject = cache(lambda: Subject.of(backend, options))

    @pytest.mark.parametrize("check", CHECKS)
    def test(check: str) -> None:
        outcome = run_check(CHECKS[check], subject(), Profile(seed, thorough))
        if outcome.status is Status.FAILED:
            pytest.fail(explanation(outcome, subject()), pytrace=False)
        if outcome.status is not Status.PASSED:
            pytest.skip(f"{subject().info.name}: {outcome.detail}")

    return test
