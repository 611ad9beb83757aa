"""`surrogate-hub fit`."""

import inspect
import json
from collections.abc import Sequence
from typing import Any

import click

import surrogate_hub as sh
from surrogate_hub.cli.console import note, show
from surrogate_hub.cli.destination import check_destination
from surrogate_hub.cli.runs import RunOptions, Runs, read_test_runs, run_options
from surrogate_hub.errors import BackendError, SurrogateError


def _parse_backend_options(_: click.Context, __: object, typed: Sequence[str]) -> dict[str, Any]:
    options = {}
    for text in typed:
        key, equals, value = text.partition("=")
        key = key.strip().replace("-", "_")
        if not key or not equals:
            raise click.BadParameter(f"{text!r} is not KEY=VALUE.")
        if key in inspect.signature(sh.fit).parameters:
            raise click.BadParameter(f"{key!r} is not an option of a backend. See --help.")
        try:
            options[key] = json.loads(value)
        except ValueError:
            options[key] = value
    return options


@click.command()
@run_options
@click.option("--backend", metavar="NAME", help="One of those that `backends` lists.")
@click.option("--kernel", metavar="NAME", help="Such as rbf or matern52.")
@click.option("--mean", type=click.Choice(["constant", "zero", "linear"], case_sensitive=False))
@click.option(
    "--option",
    "backend_options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_backend_options,
    help="An option of the backend. VALUE is JSON, or else text.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seeds the fit.")
@click.option("--test", metavar="TABLE", help="Score on these runs, not by cross-validation.")
@click.option("--test-sheet", metavar="NAME", help="The sheet that holds the test runs.")
@click.option("--no-validate", is_flag=True, help="Skip the cross-validation.")
@click.option("--save", metavar="FILE", help="Write the model to this file.")
def fit(
    options: RunOptions,
    test: str | None,
    test_sheet: str | None,
    no_validate: bool,
    save: str | None,
    backend_options: dict[str, Any],
    **settings: Any,
) -> None:
    """Fit a model to a table of runs, and score it.

    TABLE is a CSV, TSV, xlsx or Parquet file with a row per run. Options that take a column's
    NAME can be repeated, and take FIRST:LAST for a range of columns.
    """
    if test is None and test_sheet is not None:
        test = options.table
    if test is not None and no_validate:
        raise click.UsageError("--no-validate cannot be combined with a test table.")
    if save is not None:
        check_destination(save, options.table, test)
    runs = options.read()
    runs.show_roles()
    test_runs = None if test is None else read_test_runs(test, test_sheet, options.decimal, runs)
    model = sh.fit(
        runs.x,
        runs.y,
        noise=runs.noise,
        log=runs.log,
        categories=runs.categories,
        **settings,
        **backend_options,
    )
    if save is not None:  # First, so that nothing after it can lose the fit.
        model.save(save)
        note(f"Saved the model to {save}.")
    show(f"\n{model.summary()}")
    if not no_validate:
        _show_scores(model, test_runs)


def _show_scores(model: "sh.Model", test: Runs | None) -> None:
    if test is not None:
        show(f"\n{sh.validate(model, test.x, test.y, noise=test.noise)}")
        return
    try:
        show(f"\n{sh.validate(model)}")
    except BackendError:
        raise
    except SurrogateError as error:  # Too few runs to hold any out.
        note(f"Note: there are no scores. {error}")
