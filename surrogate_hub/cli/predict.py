"""`surrogate-hub predict`."""

import sys
from collections.abc import Mapping

import click
from numpy.typing import ArrayLike

import surrogate_hub as sh
from surrogate_hub.atomic import replacing
from surrogate_hub.cli.destination import check_destination
from surrogate_hub.cli.runs import file_options, read_noise
from surrogate_hub.tables import read_table, write_csv


def _check_level(_: click.Context, __: object, level: float) -> float:
    if not 0 < level < 1:
        raise click.BadParameter(f"it must be between 0 and 1, such as 0.95, but is {level:g}.")
    return level


@click.command()
@click.argument("file")
@click.argument("table")
@click.option(
    "--level",
    default=0.95,
    callback=_check_level,
    metavar="P",
    show_default=True,
    help="The probability of the interval.",
)
@click.option("--noise", metavar="VALUE|COLUMN", help="The known noise variance of the new runs.")
@click.option("-o", "--output", metavar="FILE", help="Write here, not to standard output.")
@file_options
def predict(
    file: str,
    table: str,
    level: float,
    noise: str | None,
    output: str | None,
    sheet: str | None,
    decimal: str | None,
) -> None:
    """Predict at the rows of TABLE with the model in FILE.

    Writes CSV: the inputs; each output's mean, median, std, lower and upper; and outside_range,
    which is 1 on rows outside the range of the training runs.
    """
    if output is not None:
        check_destination(output, file, table)
    model = sh.load(file)
    points = read_table(table, sheet=sheet, decimal=decimal, expected=model.inputs)
    inputs = model.schema.decode(model.schema.read(points))
    prediction = model.predict(points, noise=None if noise is None else read_noise(points, noise))
    results = {**prediction.columns(level), "outside_range": model.outside_range(points).any(1)}
    columns = _side_by_side(inputs, results)
    if output is not None:
        with replacing(output) as destination:
            write_csv(columns, destination)
    else:
        write_csv(columns, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _side_by_side(
    inputs: Mapping[str, ArrayLike], results: Mapping[str, ArrayLike]
) -> dict[str, ArrayLike]:
    columns = dict(inputs)
    for name, column in results.items():
        while name in columns:  # An input may be called "load_mean", beside an output "load".
            name += "_"
        columns[name] = column
    return columns
