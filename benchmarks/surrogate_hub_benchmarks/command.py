"""`surrogate-hub bench`."""

import click


@click.group()
def bench() -> None:
    """Measure the accuracy, calibration and speed of backends and other libraries."""
