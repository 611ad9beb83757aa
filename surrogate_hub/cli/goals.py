"""The options that state a goal, for every command that takes one."""

from collections.abc import Callable, Sequence

import click

from surrogate_hub.cli.bounds import by_name, read_ranges
from surrogate_hub.cli.options import Command, with_options


def _read_goal(
    context: click.Context, option: object, typed: Sequence[str]
) -> str | dict[str, str] | None:
    if any("=" in text for text in typed) or len(typed) > 1:
        if not all("=" in text for text in typed):
            raise click.BadParameter("with several, each is NAME=minimize or NAME=maximize.")
        return by_name(context, option, typed)
    return typed[0] if typed else None


def goal_options(goals: Sequence[str], default: str) -> Callable[[Command], Command]:
    """Give a command `goal` (a word, a dict by output, or None), `target` and `limits`."""
    return lambda command: with_options(
        command,
        click.option(
            "--goal",
            multiple=True,
            callback=_read_goal,
            metavar="|".join(goals),
            help="For several outputs, repeat it as NAME=minimize or NAME=maximize.  "
            f"[default: {default}]",
        ),
        click.option(
            "--target",
            multiple=True,
            metavar="NAME",
            help="The goal's output, if there are several.",
        ),
        click.option(
            "--limit",
            "limits",
            multiple=True,
            metavar="NAME=LOW:HIGH",
            callback=read_ranges,
            help="When optimising, keep an output within these. Leave out an open end. Repeatable.",
        ),
    )
