"""`surrogate-hub check`. It imports the suite only when run, as Hypothesis is an extra."""

import ast
import sys
from importlib.util import find_spec
from typing import Any

import click

from surrogate_hub.cli.console import show
from surrogate_hub.errors import SurrogateError


def _read_option(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise SurrogateError(f"--option takes KEY=VALUE, not {text!r}.")
    try:
        return key, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return key, value


@click.command()
@click.argument("name")
@click.option(
    "--option", "options", multiple=True, metavar="KEY=VALUE", help="One of the backend's options."
)
@click.option("--only", multiple=True, metavar="CHECK", help="Run this check, or group of checks.")
@click.option("--thorough", is_flag=True, help="Try many more examples, kernels and shapes.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Try other examples.")
@click.option("--example", metavar="JSON", help="Replay the example of a failure, with --only.")
def check(
    name: str,
    options: tuple[str, ...],
    only: tuple[str, ...],
    thorough: bool,
    seed: int,
    example: str | None,
) -> None:
    """Test a backend against the contract."""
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
    subject = Subject.of(name, dict(map(_read_option, options)))
    show(report.HEADER)
    outcomes = []
    for each in checks:
        outcomes.append(run_check(each, subject, Profile(seed, thorough), case))
        show(report.table_row(outcomes[-1]))
    failures = [outcome for outcome in outcomes if outcome.status is Status.FAILED]
    for failure in failures:
        show(f"\n{report.explanation(failure, subject)}")
    show(f"\n{report.summary(outcomes, subject)}")
    sys.exit(1 if failures else 0)
