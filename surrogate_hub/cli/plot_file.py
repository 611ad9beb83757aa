"""The `--plot` option, which writes a command's figure to a file."""

from pathlib import Path
from typing import Any

import click

from surrogate_hub.atomic import replacing

_FORMATS = (".png", ".svg", ".pdf")


def _check_suffix(_: click.Context, __: object, path: str | None) -> str | None:
    if path is not None and Path(path).suffix.lower() not in _FORMATS:
        raise click.BadParameter(f"end the name in {', '.join(_FORMATS)}.")
    return path


plot_option = click.option(
    "--plot", metavar="FILE", callback=_check_suffix, help="Draw it in a .png, .svg or .pdf file."
)


def write_plot(figure: Any, path: str) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=170)
