"""`surrogate-hub reliability`."""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import click

import surrogate_hub as sh
from surrogate_hub.cli.bounds import by_name, mixture_option, space_options
from surrogate_hub.cli.console import show
from surrogate_hub.cli.destination import check_destination
from surrogate_hub.cli.options import Command, force_option, level_option, seed_option
from surrogate_hub.cli.plot_file import plot_option, write_plot


def _read_limits(
    context: click.Context, option: object, typed: Sequence[str]
) -> float | dict[str, float] | None:
    if len(typed) == 1 and "=" not in typed[0]:
        return click.FLOAT(typed[0])
    if not all("=" in text for text in typed):
        raise click.BadParameter("with several, each is NAME=LIMIT.")
    limits = by_name(context, option, typed)
    return {name: click.FLOAT(text) for name, text in limits.items()} or None


def _limit_option(side: str) -> Callable[[Command], Command]:
    return click.option(
        f"--{side}",
        multiple=True,
        metavar="[NAME=]LIMIT",
        callback=_read_limits,
        help=f"It fails if this output is {side} the limit. Repeatable.",
    )


@click.command()
@click.argument("file")
@_limit_option("above")
@_limit_option("below")
@space_options(only_table=True)
@mixture_option
@click.option("--no-noise", is_flag=True, help="A run's noise does not count towards failure.")
@click.option(
    "--precision",
    default=0.01,
    show_default=True,
    metavar="SHARE",
    help="Sample until the sampling error is within this share of the answer.",
)
@level_option
@seed_option("Seeds the samples.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@plot_option
@force_option
def reliability(
    file: str, no_noise: bool, as_json: bool, plot: str | None, **settings: Any
) -> None:
    """Say how likely the model in FILE is to pass a limit.

    Gives the probability, with an interval for the errors of sampling and of the surrogate, and
    the most likely failing point of each region. --bounds states the inputs' distributions.
    """
    check_destination(plot, file)
    model = sh.load(file)
    with warnings.catch_warnings():
        if not as_json:  # The result says it.
            warnings.filterwarnings("ignore", "The probability rests|The fit set aside")
        found = sh.reliability(model, settings.pop("bounds"), noise=not no_noise, **settings)
    if as_json:
        keys = "probability", "interval", "level", "sampling_error", "by_limit", "point", "notes"
        figures = {key: getattr(found, key) for key in keys}
        click.echo(json.dumps(figures | {"regions": [*map(asdict, found.regions)]}, indent=2))
    else:
        show(repr(found))
    if plot is not None:
        write_plot(sh.plots.reliability(found), plot)
