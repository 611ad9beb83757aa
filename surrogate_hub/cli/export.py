"""`surrogate-hub export`."""

import os

import click

import surrogate_hub as sh
from surrogate_hub.cli.console import note
from surrogate_hub.cli.destination import check_destination
from surrogate_hub.cli.options import force_option


@click.command()
@click.argument("file")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="A .onnx, .c, .fmu or .html file."
)
@click.option(
    "--uncertainty/--no-uncertainty",
    default=None,
    help="Give more than the medians. By default, .onnx and .html do.",
)
@force_option
def export(file: str, output: str, uncertainty: bool | None) -> None:
    """Write the model in FILE for use without Python.

    The suffix chooses ONNX, one C file, an FMU, or a page with sliders. Each holds the inputs of
    the training runs, and lets their outputs be worked out.
    """
    check_destination(output, file)
    sh.load(file).export(output, uncertainty=uncertainty)
    note(f"Wrote {output} ({os.path.getsize(output) / 1e6:.2g} MB).")
