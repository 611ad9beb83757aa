"""`surrogate-hub infer`."""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

import surrogate_hub as sh
from surrogate_hub.cli.bounds import by_name, mixture_option, space_options
from surrogate_hub.cli.console import show
from surrogate_hub.cli.destination import check_destination, check_table_destination, write_table
from surrogate_hub.cli.options import file_options, force_option, level_option, seed_option
from surrogate_hub.cli.plot_file import plot_option, write_plot
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import Table, read_table
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.text import quote


@click.command()
@click.argument("file")
@click.argument("table", required=False)
@click.option(
    "--measured",
    multiple=True,
    metavar="NAME=VALUE",
    callback=by_name,
    help="An output's or a known input's value, in place of TABLE. Repeatable.",
)
@click.option(
    "--error",
    multiple=True,
    metavar="[NAME=]SIZE",
    help="The standard deviation: 0.1, 5% or a column of TABLE; of all outputs or one. Repeatable.",
)
@click.option("--covariance", metavar="TABLE", help="In place of --error; a column per output.")
@click.option(
    "--discrepancy",
    multiple=True,
    is_flag=False,
    flag_value="inferred",
    metavar="[[NAME=]SIZE]",
    help="Let the simulator differ from reality, by an inferred amount or by this.",
)
@click.option("--values", metavar="COLUMN", help="TABLE has a row per output; this is its value.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="A column of TABLE to pass over.")
@space_options()
@mixture_option
@click.option("--samples", default=4000, show_default=True, metavar="N", help="How many to draw.")
@click.option("-o", "--output", metavar="FILE", help="Write the samples to this file.")
@click.option("--residuals", metavar="FILE", help="Write each value's fit to this file.")
@click.option("--predict", nargs=2, metavar="TABLE FILE", help="Predict at new settings, to FILE.")
@click.option("--suggest", type=(int, str), metavar="N FILE", help="Choose N next runs, to FILE.")
@plot_option
@level_option
@seed_option("Seeds the sampler.")
@file_options
@force_option
def infer(
    file: str,
    table: str | None,
    measured: dict[str, str],
    error: Sequence[str],
    covariance: str | None,
    discrepancy: Sequence[str],
    values: str | None,
    ignore: Sequence[str],
    bounds: Any,
    output: str | None,
    residuals: str | None,
    predict: tuple[str, str] | None,
    suggest: tuple[int, str] | None,
    plot: str | None,
    level: float,
    sheet: str | None,
    decimal: str | None,
    **options: Any,
) -> None:
    """Find the inputs that match measurements.

    FILE is the model. TABLE has a row for each experiment, and columns for the outputs that were
    measured and the inputs that are known. The others are inferred, with --bounds as priors.
    """
    if (table is None) == (not measured):
        raise click.UsageError("Give either a TABLE of measurements or --measured.")
    if (covariance is None) == (not error):
        raise click.UsageError("Give either --error or --covariance.")
    written = [output, residuals, predict and predict[1], suggest and suggest[1]]
    for place, path in enumerate(written):
        check_table_destination(path, file, table, covariance, predict and predict[0])
        if path is not None and path in written[:place]:
            raise click.UsageError(f"{path} is named for two results.")
    check_destination(plot, file, table)
    model = sh.load(file)
    if table is None:
        cells = tuple(np.array([text], object) for text in measured.values())
        data = Table(tuple(measured), cells, "--measured")
    else:
        data = read_table(table, sheet=sheet, decimal=decimal)
    settings = predict and read_table(predict[0], decimal=decimal)
    measurements = _Measurements(model, data, values, ignore)
    errors = measurements.sizes(error) if error else _read_covariance(covariance, decimal)
    allowed = discrepancy == ("inferred",) or (
        bool(discrepancy) and measurements.sizes(discrepancy)
    )
    posterior = sh.infer(
        model, measurements.table(), errors, bounds, discrepancy=allowed, **options
    )
    show(repr(posterior))
    if output is not None:
        write_table(dict(posterior.samples.items()), output)
    if residuals is not None:
        write_table(dict(posterior.residuals.items()), residuals)
    if plot is not None:
        write_plot(sh.plots.posterior(posterior), plot)
    if predict is not None and settings is not None:
        known = posterior.likelihood.cells.known
        columns = posterior.predict(settings).columns(level)
        inputs = settings.select(model.inputs[i] for i in known)
        write_table(dict(zip(inputs.names, inputs.columns, strict=True)) | columns, predict[1])
    if suggest is not None:
        runs = sh.suggest(model, None, suggest[0], goal=posterior, seed=options["seed"])
        write_table(model.schema.decode(model.schema.read(runs)), suggest[1])


class _Measurements:
    """A table that also holds errors, or that has a row for each output."""

    def __init__(
        self, model: sh.Model, data: Table, values: str | None, ignored: Sequence[str]
    ) -> None:
        self._model, self._data, self._values = model, data, values
        self._others = {data.find(name) for name in ignored}

    def _by_row(self, column: str) -> dict[str, float]:
        names = [str(name) for name in self._data.columns[0]]
        if twice := [name for name in names if names.count(name) > 1]:
            raise SurrogateError(f"{self._data.source} has {quote(twice[0])} in two rows.")
        return dict(zip(names, self._data.numbers(column).tolist(), strict=True))

    def sizes(self, typed: Sequence[str]) -> Any:
        """Read [NAME=]SIZE, where a size without a name holds for the other outputs."""
        pairs = (text.rpartition("=")[::2] for text in typed)
        sizes = {name: self._size(text) for name, text in pairs}
        if len(sizes) < len(typed):
            raise click.UsageError(f"A size is stated twice in {', '.join(typed)}.")
        if (usual := sizes.pop("", None)) is None:
            return sizes
        if not sizes:
            return usual if np.ndim(usual) == 0 else dict.fromkeys(self._model.outputs, usual)
        fields, measured = self._model.fields, self._values and self._by_row(self._values)
        named = {self._model.outputs[j] for n in sizes if n in fields for j in fields[n].columns}
        return sizes | {
            name: usual[name] if isinstance(usual, dict) else usual
            for name in measured or self._model.outputs
            if name not in named and not matching_columns(name, [*sizes])
        }

    def _size(self, text: str) -> Any:
        if matching_columns(text, self._data.names):
            self._others.add(self._data.find(text))
            if self._values is not None:
                return self._by_row(text)
            return self._data.numbers(text)
        try:
            return text if text.endswith("%") else float(text)
        except ValueError:
            problem = f"is no number, share such as 5%, or column of {self._data.source}"
            raise click.UsageError(f"{quote(text)} {problem}.") from None

    def table(self) -> Any:
        if self._values is not None:
            return self._by_row(self._values)
        return self._data.select(j for j in range(len(self._data.names)) if j not in self._others)


def _read_covariance(path: Any, decimal: str | None) -> Any:
    import pandas as pd

    table = read_table(path, decimal=decimal)
    if len(table.names) == len(table) + 1:  # The first column names the rows.
        rows = [str(name) for name in table.columns[0]]
        if rows != list((table := table.select(range(1, len(table) + 1))).names):
            raise SurrogateError(f"{path} must name its rows as its columns, in the same order.")
    if len(table.names) != len(table):
        raise SurrogateError(f"{path} is no covariance: it needs a row for each of its columns.")
    return pd.DataFrame({name: table.numbers(name) for name in table.names}, table.names)
