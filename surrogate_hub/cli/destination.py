"""Where a command's result goes. It is checked before any long work."""

import io
import os
import stat
import sys
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from numpy.typing import ArrayLike

from surrogate_hub.atomic import FORCED, refuse_protected, replacing
from surrogate_hub.cli.table_formats import WRITERS
from surrogate_hub.errors import NoRows, SurrogateError, SurrogateWarning
from surrogate_hub.tables import read_table, write_csv
from surrogate_hub.tables.names import matching_columns, tidy
from surrogate_hub.text import listing

_ANYWAY = "Choose another name, or add --force."
_MODEL_OR_PAGE = (b"PK\x03\x04", b"<!doctype html", b"<!DOCTYPE html")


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
        return refuse_protected(path)
    raise SurrogateError(f"Cannot write {path}: {problem}.")


def check_table_destination(path: str | None, *sources: str | None) -> None:
    """Refuse also a suffix that names a format in which tables are not written."""
    check_destination(path, *sources)
    if path is not None and (suffix := Path(path).suffix.lower()) not in WRITERS:
        raise SurrogateError(
            f"Cannot write {path}: tables are not written as {suffix}. "
            "End the name in .csv, .tsv, .xlsx or .parquet."
        )


def refuse_lost_columns(path: str | None, written: Collection[str]) -> None:
    """Refuse to replace a table that has other columns than those about to be written."""
    if path is None or FORCED.get() or not os.path.isfile(path) or not os.path.getsize(path):
        return
    try:
        names = _columns_in(path)
    except SurrogateError as error:
        problem = f"what it holds could be lost ({str(error).rstrip('.')})"
        raise SurrogateError(f"Cannot write {path}: {problem}. {_ANYWAY}") from None
    kept = [tidy(name) for name in written]
    if lost := [name for name in names if not matching_columns(name, kept)]:
        raise SurrogateError(
            f"Cannot write {path}: it holds columns that would be lost ({listing(lost)}). {_ANYWAY}"
        )


def _columns_in(path: str) -> tuple[str, ...]:
    suffix = Path(path).suffix.lower()
    if suffix in (".npz", ".html", ".htm"):
        return ()
    if suffix == ".xlsx":
        from python_calamine import CalamineError, CalamineWorkbook

        with suppress(CalamineError), CalamineWorkbook.from_path(path) as workbook:
            if len(workbook.sheet_names) > 1:
                raise SurrogateError(f"it has the sheets {listing(workbook.sheet_names)}")
    elif suffix not in (".xlsm", ".xlsb", ".ods"):  # Those are zip archives, as a model is.
        with open(path, "rb") as file:
            if file.read(20).startswith(_MODEL_OR_PAGE):
                return ()
    with suppress(NoRows), warnings.catch_warnings(action="ignore", category=SurrogateWarning):
        return read_table(path, decimal=".").names
    return ()


def write_table(columns: Mapping[str, ArrayLike], path: str | None) -> None:
    """Write the format that a file's suffix names, whole or not at all, or else print CSV."""
    if path is None:
        write_csv(columns, sys.stdout.buffer, marked=_prints_to_a_new_file())
        sys.stdout.buffer.flush()
        return
    check_table_destination(path)
    refuse_lost_columns(path, columns)
    with replacing(path) as file:
        WRITERS[Path(path).suffix.lower()](columns, file)


def _prints_to_a_new_file() -> bool:
    """Excel needs a byte-order mark, but the reader of a pipe may take it for part of a name."""
    try:
        status = os.fstat(sys.stdout.buffer.fileno())
    except io.UnsupportedOperation:
        return False
    return stat.S_ISREG(status.st_mode) and not status.st_size
