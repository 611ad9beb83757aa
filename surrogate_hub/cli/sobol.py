"""`surrogate-hub sobol`."""

from collections.abc import Sequence
from typing import Any

import click

import surrogate_hub as sh
from surrogate_hub.cli.bounds import mixture_option, space_options
from surrogate_hub.cli.console import show
from surrogate_hub.cli.destination import check_table_destination, write_table
from surrogate_hub.cli.options import force_option, level_option, seed_option
from surrogate_hub.display import Grid, as_text


@click.command()
@click.argument("file")
@space_options(only_table=True)
@mixture_option
@click.option("--second-order", is_flag=True, help="Find each pair's share too.")
@click.option(
    "--log", multiple=True, metavar="NAME", help="Analyse this output's or field's logarithm."
)
@click.option(
    "--samples",
    type=int,
    metavar="N",
    help="Base points.  [default: 8192, or fewer for a large field]",
)
@click.option(
    "--draws",
    default=200,
    show_default=True,
    metavar="N",
    help="Posterior functions for the surrogate's own error; 0 for none.",
)
@level_option
@seed_option("Seeds the samples.")
@click.option("--csv", metavar="FILE", help="Write the indices to this file too.")
@force_option
def sobol(file: str, log: Sequence[str], csv: str | None, **settings: Any) -> None:
    """Say which inputs matter to the model in FILE.

    Gives each input's share of each output's variance, alone (first) and with its interactions
    (total), and intervals for the sampling error and for the surrogate's own.
    """
    check_table_destination(csv, file)
    indices = sh.sobol(sh.load(file), log=list(log), **settings)
    try:
        if csv is not None:
            write_table(indices.columns(), csv)
    finally:  # A file that is refused must not cost the result.
        values = Grid(["input", "values"], [*indices.space.describe().items()])
        show(as_text([values, *indices.space.relations()]))
        show(f"\n{indices}")
