"""Outcomes as text."""

import json
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Sequence

from surrogate_hub_conformance.case import PER_ROW, Case
from surrogate_hub_conformance.checks import CHECKS
from surrogate_hub_conformance.runner import Outcome, Status
from surrogate_hub_conformance.subject import Subject

_NAME_WIDTH = max(map(len, CHECKS))


def _row(name: str, result: str, detail: str) -> str:
    return f"{name:{_NAME_WIDTH}}  {result:7}  {detail}"


HEADER = _row("check", "result", "detail")


def table_row(outcome: Outcome) -> str:
    if outcome.status is Status.FAILED:
        return _row(outcome.check.name, "FAILED", "see below")
    return _row(outcome.check.name, outcome.status, outcome.detail)


def skipped_row(outcomes: Sequence[Outcome]) -> str:
    """Return one line for all the checks that did not apply."""
    reasons = dict.fromkeys(need for outcome in outcomes for need in outcome.lacking)
    name = outcomes[0].check.name if len(outcomes) == 1 else f"{len(outcomes)} checks"
    return _row(name, Status.SKIPPED, f"does not declare {', '.join(reasons)}")


def _options(case: Case) -> str:
    """Show the options as a user would have written them."""
    given = [f"{name}={value!r}" for name, value in case.options().items()]
    if case.noise_model == PER_ROW:
        given.append("a noise variance per row")
    text = re.sub(r"value=None, |bounds=\(None, None\), |(, )?fixed=False", "", ", ".join(given))
    return re.sub(r"Parameter\(value=([^,]+), fixed=True\)", r"Fixed(\1)", text) or "none"


def explanation(outcome: Outcome, subject: Subject) -> str:
    """Say which promise broke, how, on what, and how to see it again."""
    case = outcome.example
    assert case is not None
    replay = ["surrogate-hub", "check", subject.argument, "--only", outcome.check.name]
    for name, value in subject.options.items():
        replay += ["--option", f"{name}={json.dumps(value, default=repr)}"]
    lines = [
        f"Promise: {outcome.check.promise}",
        f"Broken:  {outcome.detail}",
        f"Example: {case.rows} rows ({case.layout}) by {case.columns}, {case.output} output",
        f"Options: {_options(case)}",
        f"Replay:  {shlex.join([*replay, '--example', case.to_json()])}",
    ]
    return f"{subject.info.name} fails {outcome.check.name}\n" + textwrap.indent(
        "\n".join(lines), "  "
    )


def summary(outcomes: Sequence[Outcome], subject: Subject) -> str:
    counts = Counter(outcome.status for outcome in outcomes)
    return f"{subject.info.name}: " + ", ".join(f"{counts[s]} {s}" for s in Status if counts[s])
