"""`surrogate-hub compare`."""

from collections.abc import Sequence
from typing import Any

import click

import surrogate_hub as sh
from surrogate_hub.cli.console import show
from surrogate_hub.cli.destination import check_table_destination, write_table
from surrogate_hub.cli.options import force_option, seed_option
from surrogate_hub.cli.runs import RunOptions, run_options


@click.command()
@run_options
@click.option(
    "--backend",
    "names",
    multiple=True,
    metavar="NAME",
    help="Repeatable.  [default: all installed]",
)
@click.option("--kernel", metavar="NAME", help="For all of them, such as rbf or matern52.")
@seed_option("Picks the folds.")
@click.option("--csv", metavar="FILE", help="Write every score to this file.")
@force_option
def compare(options: RunOptions, names: Sequence[str], csv: str | None, **settings: Any) -> None:
    """Rank backends on a table of runs, by cross-validation on the same folds.

    TABLE and the options that pick its columns are those of `fit`.
    """
    check_table_destination(csv, options.table)
    runs = options.read()
    runs.show_roles()
    comparison = sh.compare(runs.x, runs.y, names or None, **runs.fit_options(), **settings)
    try:
        if csv is not None:
            write_table(dict(comparison.to_frame().items()), csv)
    finally:  # A file that is refused must not cost the result.
        show(f"\n{comparison}")
