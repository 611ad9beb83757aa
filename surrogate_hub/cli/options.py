"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from surrogate_hub.atomic import FORCED

Command = Callable[..., Any]


def seed_option(help: str) -> Callable[[Command], Command]:
    return click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help=help)


def check_share(_: click.Context, __: object, share: float | None) -> float | None:
    if share is not None and not 0 <= share <= 1:
        raise click.BadParameter(f"it must be between 0 and 1, such as 0.95, but is {share:g}.")
    return share


level_option = click.option(
    "--level",
    default=0.95,
    callback=check_share,
    metavar="P",
    show_default=True,
    help="The probability of the intervals.",
)


def force_option(command: Command) -> Command:
    """Give a command --force, which holds for every file that it writes."""

    @wraps(command)
    def forcing(*arguments: Any, force: bool, **options: Any) -> Any:
        token = FORCED.set(force)
        try:
            return command(*arguments, **options)
        finally:
            FORCED.reset(token)

    help = "Replace even a write-protected file, or a table with other columns."
    return click.option("--force", is_flag=True, help=help)(forcing)


def output_option(command: Command) -> Command:
    """Give a command `output`, for `write_table`, and --force."""
    help = "Write a .csv, .tsv, .xlsx or .parquet file, not CSV to standard output."
    return click.option("-o", "--output", metavar="FILE", help=help)(force_option(command))


def count_option(**settings: Any) -> Callable[[Command], Command]:
    count = click.IntRange(min=1)
    return click.option("-n", "--count", type=count, metavar="N", help="How many runs.", **settings)


def with_options(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def file_options(command: Command) -> Command:
    """Give a command `sheet` and `decimal`, for `read_table`."""
    return with_options(
        command,
        click.option("--sheet", metavar="NAME", help="The sheet, if a workbook has several."),
        click.option(
            "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is in doubt."
        ),
    )


def model_options(command: Command) -> Command:
    """Give a command `backend` and `kernel`, for `fit`."""
    return with_options(
        command,
        click.option("--backend", metavar="NAME", help="One of those that `backends` lists."),
        click.option("--kernel", metavar="NAME", help="Such as rbf or matern52."),
    )
