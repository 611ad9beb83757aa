"""`surrogate-hub design`."""

from typing import Any

import click

from surrogate_hub.cli.bounds import space_options
from surrogate_hub.cli.destination import check_table_destination, write_table
from surrogate_hub.cli.options import count_option, file_options, output_option, seed_option
from surrogate_hub.space.design import METHODS, design_rows
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.tables import read_table


@click.command()
@space_options(required=True)
@count_option(required=True)
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default="lhs",
    show_default=True,
    help="A Latin hypercube, or a scrambled Sobol sequence.",
)
@click.option("--extend", metavar="TABLE", help="Fill the gaps between these runs.")
@seed_option("Picks the design.")
@output_option
@file_options
def design(
    bounds: Any,
    constraints: Any,
    correlation: Any,
    count: int,
    method: str,
    extend: str | None,
    seed: int,
    output: str | None,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Write runs that fill the bounds evenly, as CSV.

    With --extend, only the new runs are written.
    """
    if extend is None and (sheet or decimal):
        raise click.UsageError("--sheet and --decimal are for the table that --extend names.")
    check_table_destination(output, extend)
    space, existing = InputSpace.of(bounds, constraints, correlation), None
    if extend is not None:
        existing = read_table(extend, sheet=sheet, decimal=decimal, expected=space.schema.names)
    write_table(space.columns(design_rows(space, count, method, existing, seed)), output)
