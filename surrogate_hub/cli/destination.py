"""Checking, before any long work, that its result can be written."""

import os
from pathlib import Path

from surrogate_hub.errors import SurrogateError


def check_destination(path: str, *sources: str | None) -> None:
    """Refuse a path that cannot be written, or that is one of the files being read."""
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
