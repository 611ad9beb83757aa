"""The options that pick runs from a table, for every command that fits models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from itertools import chain
from typing import Any

import click
import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.cli.bounds import Ranges, read_ranges
from surrogate_hub.cli.console import note, show
from surrogate_hub.cli.options import Command, file_options, with_options
from surrogate_hub.cli.roles import choose_inputs, resolve
from surrogate_hub.cli.roles.suspects import output_numbers
from surrogate_hub.display import wrapped
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.groups import split_off_groups
from surrogate_hub.model.labels import as_numbers, find_labels
from surrogate_hub.planning.file_roles import FileRoles, loop_columns
from surrogate_hub.tables import InputSchema, Table, read_outputs, read_table
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.text import abridged, listing

_NOISE_MODELS = ("constant", "varying")


@dataclass(frozen=True)
class ColumnRoles:
    """A table's columns by role, as `fit` takes them.

    Attributes:
        noise: A noise model's name, a variance, a variance per row, or None.
        noise_column: The column that the variances per row came from.
        choices: The options of `fit` for groups, bounds and outliers.
    """

    x: Table
    y: Table
    log: tuple[str, ...]
    log_inputs: tuple[str, ...]
    categories: tuple[str, ...]
    noise: str | float | FloatArray | None
    noise_column: str | None
    schema: InputSchema
    unused_columns: tuple[str, ...]
    choices: dict[str, Any]

    def fit_options(self) -> dict[str, Any]:
        """Return what the columns' roles mean for `fit`."""
        return {
            "noise": self.noise,
            "log": self.log or None,
            "log_inputs": self.log_inputs,
            "categories": self.categories,
        } | self.choices

    def show_roles(self) -> None:
        levels = zip(self.schema.names, self.schema.levels, strict=True)
        categories = [f"{name} ({listing(labels)})" for name, labels in levels if labels]
        logged = {*self.log, *self.log_inputs}
        inputs, outputs = (
            [f"{name} (logged)" if name in logged else name for name in names]
            for names in (self.schema.names, self.y.names)
        )
        roles = {"Inputs": inputs, "Categories": categories or ["none"], "Outputs": outputs}
        for role, names in roles.items():
            show(wrapped(f"{role}: {abridged(names, 24)}", "  "))


@dataclass(frozen=True)
class RunOptions:
    """What the user typed about the table. See `run_options`."""

    table: str
    outputs: Sequence[str]
    inputs: Sequence[str]
    ignore: Sequence[str]
    log: Sequence[str]
    log_input: Sequence[str]
    category: Sequence[str]
    group: str | None
    no_groups: bool
    field: Sequence[str]
    no_fields: bool
    fidelity: str | None
    gradient: Sequence[str]
    output_bounds: Ranges
    no_output_bounds: bool
    outliers: bool | None
    noise: str | None
    rows: int | None
    sheet: str | None
    decimal: str | None

    def read(self, known_inputs: Sequence[str] = ()) -> ColumnRoles:
        """Read the table, and settle and check each column's role.

        `known_inputs` are above suspicion, though other columns may be inputs too.
        """
        table = self._first_rows()
        fields = _columns_by_name(table, self.field, "--field")
        outputs = [*dict.fromkeys(chain(resolve(table, self.outputs), *fields.values()))]
        if not outputs:
            raise click.UsageError("Missing option '-y': name an output, or a --field.")
        slopes = _columns_by_name(table, self.gradient, "--gradient")
        noise = _noise_setting(self.noise)
        noise_column = None
        if self.noise is not None and noise is None:
            noise_column = _noise_column(table, self.noise, outputs)
        group = self.group and table.names[table.find(self.group)]
        left_out = {*self._ignored(table), noise_column or "", "" if self.inputs else group or ""}
        levels = _read_fidelity(table, self.fidelity, outputs)
        left_out.update(*slopes.values(), levels)
        saved = FileRoles.load(self.table, table.names)
        table = replace(table, categorical=table.categorical.union(saved.categories))
        loop_inputs, others = ((), []) if self.inputs else loop_columns(table, saved, outputs)
        known = [*known_inputs, *loop_inputs]
        inputs = choose_inputs(table, self.inputs, outputs, {*left_out, *others}, known)
        inputs = [name for name in inputs if name not in levels]
        x, y = table.select(inputs), table.select(outputs)
        choices = self._choices()
        if fields or self.no_fields:
            choices["fields"] = fields or False
        if slopes:
            choices["gradients"] = {name: table.select(own) for name, own in slopes.items()}
        if group and self.inputs:
            choices["groups"] = table.select([group])
        elif group:
            columns = [name for name in table.names if name in (*inputs, group)]
            x, choices["groups"] = split_off_groups(table.select(columns), group)
        log = _among(resolve(table, self.log), y, "--log", "outputs")
        log_inputs = _among(resolve(table, self.log_input), x, "--log-input", "inputs")
        categories = _among(resolve(table, self.category), x, "--category", "inputs")
        variances = noise if noise_column is None else read_variances(table, noise_column, y)
        used = {*x.names, *y.names, noise_column, group}.union(*slopes.values(), levels)
        unused = tuple(name for name in table.names if name not in used)
        schema = InputSchema.infer(x, categories)
        require_positive(x, log_inputs)
        if levels:
            x, choices["fidelity"] = table.select([*x.names, *levels]), levels
        return ColumnRoles(
            x, y, log, log_inputs, categories, variances, noise_column, schema, unused, choices
        )

    def _choices(self) -> dict[str, Any]:
        for name, given, is_off in (
            ("group", self.group, self.no_groups),
            ("output-bounds", self.output_bounds, self.no_output_bounds),
            ("field", self.field, self.no_fields),
        ):
            if given and is_off:
                raise click.UsageError(f"--{name} cannot go with its --no- form.")
        return {
            "groups": False if self.no_groups else None,
            "output_bounds": False if self.no_output_bounds else self.output_bounds or None,
            "outliers": self.outliers,
        }

    def _first_rows(self) -> Table:
        table = read_table(
            self.table, sheet=self.sheet, decimal=self.decimal, expected=self.outputs
        )
        if self.rows is not None and self.rows > len(table):
            note(f"Note: --rows is {self.rows:,}, but {table.source} has only {len(table):,}.")
        return table if self.rows is None else table.take(slice(self.rows))

    def _ignored(self, table: Table) -> list[str]:
        # Columns that share a name can be left out together.
        exact = [name for name in self.ignore if name in table.names]
        return exact + resolve(table, [name for name in self.ignore if name not in exact])


def _columns_by_name(table: Table, typed: Sequence[str], option: str) -> dict[str, list[str]]:
    """Read NAME=FIRST:LAST. A name that is repeated gains further columns."""
    found: dict[str, list[str]] = {}
    for text in typed:
        name, mark, columns = text.partition("=")
        if not (name and mark and columns):
            raise click.UsageError(f"{option} takes NAME=FIRST:LAST, not {text!r}.")
        found.setdefault(name.strip(), []).extend(resolve(table, [columns]))
    return found


def _read_fidelity(table: Table, typed: str | None, outputs: Sequence[str]) -> dict[str, Any]:
    """Read NAME=LEVEL,LEVEL or NAME=LEVEL:COST,LEVEL:COST, as `fit` takes it."""
    if typed is None:
        return {}
    column, mark, listed = typed.partition("=")
    pairs = [each.rpartition(":") for each in listed.split(",")]
    wrong = f"--fidelity takes NAME=LEVEL,LEVEL or NAME=LEVEL:COST,LEVEL:COST, not {typed!r}."
    if not (column and mark) or len({each[1] for each in pairs}) > 1:
        raise click.UsageError(wrong)
    if (name := table.names[table.find(column.strip())]) in outputs:
        raise SurrogateError(f"{name!r} cannot be both an output (-y) and the --fidelity.")
    try:
        return {name: {a: float(b) for a, _, b in pairs} if pairs[0][1] else listed.split(",")}
    except ValueError:
        raise click.UsageError(wrong) from None


def _among(names: Sequence[str], allowed: Table, option: str, role: str) -> tuple[str, ...]:
    if others := [name for name in names if name not in allowed.names]:
        raise SurrogateError(
            f"{option} is for {role} ({listing(allowed.names)}), not for {listing(others)}."
        )
    return tuple(names)


def require_positive(table: Table, log_inputs: Sequence[str]) -> None:
    """Point at the cell of a logged input that has no logarithm."""
    for name in log_inputs:
        for row in np.flatnonzero((values := table.numbers(name)) <= 0)[:1]:
            raise table.cell_error(row, name, f"holds {values[row]:g}, which has no logarithm.")


def _noise_setting(typed: str | None) -> str | float | None:
    """Return a noise model's name or a variance, or None for anything else."""
    if typed is None or typed.lower() in _NOISE_MODELS:
        return typed and typed.lower()
    try:
        return float(typed)
    except ValueError:
        return None


def _noise_column(table: Table, typed: str, outputs: Sequence[str]) -> str:
    try:
        name = table.names[table.find(typed)]
    except SurrogateError as error:
        raise SurrogateError(
            f"--noise takes constant, varying, a variance or a column. {error}"
        ) from None
    if name in outputs:
        raise SurrogateError(f"{name!r} cannot be both an output (-y) and the noise (--noise).")
    return name


def read_noise(table: Table, typed: str) -> float | FloatArray:
    """Return the known noise of new runs: one variance, or a column of them."""
    setting = _noise_setting(typed)
    return setting if isinstance(setting, float) else read_variances(table, typed)


def read_variances(table: Table, column: str, y: Table | None = None) -> FloatArray:
    """Return a column of noise variances. A run that failed in all of `y` may have none."""
    variances = table.numbers(column)
    is_valid = np.isfinite(variances) & (variances >= 0)
    failed = False if y is None else np.isnan(output_numbers(y)).all(axis=1)
    if not (is_valid | failed).all():
        row = np.argmin(is_valid | failed)
        raise table.cell_error(row, column, "must hold a variance: a finite number, 0 or more.")
    return np.where(is_valid, variances, 0.0)


def read_test_runs(
    path: str, sheet: str | None, decimal: str | None, training: ColumnRoles
) -> ColumnRoles:
    """Read and check a table of further runs with the same columns as `training`."""
    expected = (*training.schema.names, *training.y.names)
    table = read_table(path, sheet=sheet, decimal=decimal, expected=expected)
    levels = [
        name for name in training.choices.get("fidelity", ()) if matching_columns(name, table.names)
    ]
    x, y = table.select([*training.schema.names, *levels]), table.select(training.y.names)
    training.schema.read(x)
    require_positive(x, training.log_inputs)
    read_outputs(as_numbers(y, y.names, find_labels(training.y)))
    column = training.noise_column
    has_noise = column is not None and matching_columns(column, table.names)
    noise = read_variances(table, column, y) if column and has_noise else None
    return replace(training, x=x, y=y, noise=noise, unused_columns=())


def _names(*flags: str, help: str, required: bool = False) -> Callable[[Command], Command]:
    return click.option(*flags, multiple=True, required=required, metavar="NAME", help=help)


def _ranges(flag: str, name: str, help: str) -> Callable[[Command], Command]:
    return click.option(flag, multiple=True, metavar=f"{name}=FIRST:LAST", help=help)


def run_options(command: Command) -> Command:
    """Give a command TABLE and the column options, as its first argument, a RunOptions."""

    @wraps(command)
    def gathering(**options: Any) -> Any:
        typed = {field.name: options.pop(field.name) for field in fields(RunOptions)}
        return command(RunOptions(**typed), **options)

    return with_options(
        gathering,
        click.argument("table"),
        _names("-y", "outputs", help="An output."),
        _names("-x", "inputs", help="An input.  [default: the other columns]"),
        _names("--ignore", help="A column to leave out."),
        _names("--log", help="An output to model on the log scale."),
        _names("--log-input", help="An input to model on the log scale."),
        _names("--category", help="An input whose numbers are labels."),
        click.option(
            "--group", metavar="NAME", help="A column of labels: runs to hold out together."
        ),
        click.option("--no-groups", is_flag=True, help="Hold out each setting alone."),
        _ranges("--field", "NAME", help="The columns of a curve, which are outputs. Repeatable."),
        click.option("--no-fields", is_flag=True, help="Model each column alone."),
        click.option(
            "--fidelity",
            metavar="NAME=LEVEL,LEVEL",
            help="A column of levels, the cheapest first. LEVEL:COST gives the cost of a run.",
        ),
        _ranges("--gradient", "OUTPUT", help="The columns of an output's slopes. Repeatable."),
        click.option(
            "--output-bounds",
            multiple=True,
            metavar="NAME=LOW:HIGH",
            callback=read_ranges,
            help="An output's floor and ceiling. Leave out an open end. Repeatable.",
        ),
        click.option(
            "--no-output-bounds", is_flag=True, help="Infer no floor, ceiling or pass/fail."
        ),
        click.option(
            "--drop-outliers/--keep-outliers",
            "outliers",
            default=None,
            help="Set aside outliers and failure codes.  [default: drop, for auto]",
        ),
        click.option(
            "--noise",
            metavar="constant|varying|VALUE|COLUMN",
            help="Noise to learn, a known variance, or a column of known variances.",
        ),
        click.option(
            "--rows", type=click.IntRange(min=1), metavar="N", help="Use the first N rows."
        ),
        file_options,
    )
