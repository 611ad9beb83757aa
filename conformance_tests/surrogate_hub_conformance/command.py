"""`surrogate-hub check`. It imports the suite only when run, as Hypothesis is an extra."""

import sys
from importlib.util import find_spec
from typing import Any

import click

from surrogate_hub.cli.backend_options import backend_options
from surrogate_hub.cli.console import show
from surrogate_hub.errors import SurrogateError


@click.command()
@click.argument("name")
@backend_options
@click.option("--only", multiple=True, metavar="CHECK", help="Run this check, or group of checks.")
@click.option("--thorough", is_flag=True, help="Try many more examples, kernels and shapes.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Try other examples.")
@click.option("--example", metavar="JSON", help="Replay the example of a failure, with --only.")
def check(
    name: str,
    backend_options: dict[str, Any],
    only: tuple[str, ...],
    thorough: bool,
    seed: int,
    example: str | None,
) -> None:
    """Test a backend against the contract.

    NAME is a registered backend, or a class of your own as module:Class or file.py:Class.
    """
    if find_spec("hypothesis") is None:
        raise SurrogateError(
            'The checks need Hypothesis. Run: pip install "surrogate-hub[conformance]"'
        )
    from surrogate_hub_conformance import report
    from surrogate_hub_conformance.case import Case
    from surrogate_hub_conformance.checks import select
    from surrogate_hub_conformance.runner import Status, run_check
    from surrogate_hub_conformance.strategies import Profile
    from surrogate_hub_conformance.subject import Subject

    checks = select(only)
    if example is not None and len(checks) != 1:
        raise SurrogateError("--example replays one check; name it with --only.")
    case = None if example is None else Case.from_json(example)
    subject = Subject.of(name, backend_options)
    show(report.HEADER)
    outcomes = []
    for each in checks:
        outcomes.append(run_check(each, subject, Profile(seed, thorough), case))
        if outcomes[-1].status is not Status.SKIPPED:
            show(report.table_row(outcomes[-1]))
    if skipped := [outcome for outcome in outcomes if outcome.status is Status.SKIPPED]:
        show(report.skipped_row(skipped))
    failures = [outcome for outcome in outcomes if outcome.status is Status.FAILED]
    for failure in failures:
        show(f"\n{report.explanation(failure, subject)}")
    show(f"\n{report.summary(outcomes, subject)}")
    sys.exit(1 if failures else 0)
