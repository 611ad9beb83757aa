"""What the commands print: results to standard output, the rest to standard error."""

import click

from surrogate_hub.text import printable


def show(text: str = "") -> None:
    """Print a result, which may have several lines."""
    click.echo("\n".join(map(printable, text.split("\n"))))


def note(text: str) -> None:
    """Print one line that is not a result."""
    click.echo(printable(text), err=True)
