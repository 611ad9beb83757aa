"""`surrogate-hub optimize`."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

import surrogate_hub as sh
from surrogate_hub.analysis.objectives import OPTIMISING
from surrogate_hub.analysis.optimum.answer import FRONT, STARTS
from surrogate_hub.cli.bounds import mixture_option, space_options
from surrogate_hub.cli.console import note
from surrogate_hub.cli.destination import check_destination, check_table_destination, write_table
from surrogate_hub.cli.goals import goal_options
from surrogate_hub.cli.options import level_option, output_option, seed_option
from surrogate_hub.cli.plot_file import plot_option, write_plot


@click.command()
@click.argument("file")
@space_options(only_table=True)
@mixture_option
@goal_options(OPTIMISING, "minimize")
@click.option(
    "--chance",
    type=float,
    metavar="P",
    help="Keep each limit with this probability.  [default: the median keeps it]",
)
@click.option(
    "-n", "--count", type=int, metavar="N", help=f"The most rows of a front.  [default: {FRONT}]"
)
@click.option(
    "--starts", default=STARTS, show_default=True, metavar="N", help="Local searches for each goal."
)
@level_option
@seed_option("Seeds the search.")
@plot_option
@output_option
def optimize(
    file: str,
    goal: Any,
    target: Sequence[str],
    plot: str | None,
    output: str | None,
    **settings: Any,
) -> None:
    """Find the best setting by the model in FILE.

    With several goals, find the Pareto front. Writes CSV: the inputs; each output's mean, median,
    std, lower and upper; the chance that a run keeps each limit, and all; and extrapolates, which
    is 1 in a region with no runs. The answer in words goes to standard error.
    """
    check_table_destination(output, file)
    check_destination(plot, file)
    model = sh.load(file)
    found = sh.optimize(model, goal=goal or "minimize", output=target or None, **settings)
    for line in _in_words(found, settings["level"]):
        note(line)
    write_table({name: column.to_numpy() for name, column in found.items()}, output)
    if plot is not None:
        write_plot(sh.plots.optimum(model, found), plot)


def _in_words(found: Any, level: float) -> Iterator[str]:
    def column(name: str) -> Any:
        return found[found.attrs["columns"][name]]

    for name, goal in found.attrs["goal"].items():
        median, lower, upper = (column(f"{name}_{part}") for part in ("median", "lower", "upper"))
        if len(found) > 1:
            yield f"Along the front, {name} runs from {median.min():.5g} to {median.max():.5g}."
        else:
            yield (
                f"The {'least' if goal == 'minimize' else 'greatest'} {name} is {median[0]:.5g} "
                f"({100 * level:g}% interval {lower[0]:.5g} to {upper[0]:.5g})."
            )
    if found.attrs["limits"]:
        yield (
            f"The chance that a run keeps every limit is {'at least ' * (len(found) > 1)}"
            f"{column('chance').min():.0%}."
            + " --chance leaves a margin."
            * bool(column("chance").min() < 0.6)
        )
