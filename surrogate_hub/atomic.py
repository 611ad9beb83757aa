"""Writing a file so that an interruption leaves the old one whole."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from surrogate_hub.errors import SurrogateError

FORCED = ContextVar("forced", default=False)  # Whether the running command was given --force.


def refuse_protected(path: str | os.PathLike[str]) -> None:
    """Look at the mode too: a rename needs no permission on the file, and root has them all."""
    if FORCED.get() or not os.path.exists(path):
        return
    if not os.stat(path).st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        raise SurrogateError(
            f"Cannot write {path}: it is write-protected. "
            "Choose another name, make it writable or, in a command, add --force."
        )


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without error."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid4().hex}.part")
    try:
        if target.exists() and not target.is_file():
            raise SurrogateError(f"Cannot write {path}: it exists and is not a file.")
        refuse_protected(path)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if os.name == "nt" and FORCED.get() and target.exists():
            target.chmod(stat.S_IWRITE)  # Windows does not rename onto a read-only file.
        draft.replace(target)
    except OSError as error:
        raise SurrogateError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()
