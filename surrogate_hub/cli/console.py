"""What the commands print: results to standard output, the rest to standard error."""

import os
import sys

import click

from surrogate_hub.display import wrapped
from surrogate_hub.text import printable


def show(text: str = "") -> None:
    """Print a result, which may have several lines."""
    click.echo("\n".join(map(printable, text.split("\n"))))


def note(text: str) -> None:
    """Print a message that is not a result. In a log it stays on one line, to be searched for."""
    has_width = "COLUMNS" in os.environ or (sys.stderr is not None and sys.stderr.isatty())
    click.echo(wrapped(text, "  ") if has_width else printable(text), err=True)
