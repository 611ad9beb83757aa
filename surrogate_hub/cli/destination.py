"""Where a command's result goes. It is checked before any long work."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from numpy.typing import ArrayLike

from surrogate_hub.atomic import replacing
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import write_csv


def check_destination(path: str | None, *sources: str | None) -> None:
    """Refuse a path that cannot be written, or that is one of the files being read."""
    if path is None:
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        problem = "its folder does not exist"
    elif target.exists() and not target.is_file():
        problem = "it exists and is not a file"
    elif not os.access(target.parent, os.W_OK | os.X_OK):
        problem = "its folder is not writable"
    elif target.exists() and any(s and os.path.exists(s) and target.samefile(s) for s in sources):
        problem = "that would overwrite a file that this command reads"
    else:
        return
    raise SurrogateError(f"Cannot write {path}: {problem}.")


def write_table(columns: Mapping[str, ArrayLike], path: str | None) -> None:
    """Write CSV to a file, whole or not at all, or else to standard output."""
    if path is None:
        write_csv(columns, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        with replacing(path) as file:
            write_csv(columns, file)
