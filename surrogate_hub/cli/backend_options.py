"""The `--option` option, for every command that builds a backend."""

import inspect
import json
from collections.abc import Sequence
from typing import Any

import click

from surrogate_hub.model.fitting import fit


def _by_key(_: click.Context, __: object, typed: Sequence[str]) -> dict[str, Any]:
    options = {}
    for text in typed:
        key, equals, value = text.partition("=")
        key = key.strip().replace("-", "_")
        if not key or not equals:
            raise click.BadParameter(f"{text!r} is not KEY=VALUE.")
        if key in inspect.signature(fit).parameters:
            raise click.BadParameter(f"{key!r} is not an option of a backend. See --help.")
        try:
            options[key] = json.loads(value)
        except ValueError:
            options[key] = value
    return options


backend_options = click.option(
    "--option",
    "backend_options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_by_key,
    help="An option of the backend. VALUE is JSON, or else text. Repeatable.",
)
