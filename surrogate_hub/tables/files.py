"""Reading a table from a file, whatever its format."""

import gzip
import io
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.delimited import DelimitedText
from surrogate_hub.tables.layout import without_index
from surrogate_hub.tables.limits import MAX_BYTES, check_size
from surrogate_hub.tables.parquet import read_parquet
from surrogate_hub.tables.table import Table
from surrogate_hub.tables.workbook import read_workbook


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    expected: Sequence[str] = (),
) -> Table:
    """Read a workbook or a Parquet file, by its suffix, or else delimited text (also as .gz).

    Args:
        sheet: A workbook's sheet. By default the only one with the `expected` columns.
        decimal: "." or ",". Needed only when the numbers leave it in doubt.
        expected: Names of columns that the caller will ask for, which help to find the header.
    """
    source, suffix = os.fspath(path), Path(path).suffix.lower()
    if decimal not in (None, ".", ","):
        raise SurrogateError(f"The decimal mark must be '.' or ',', but is {decimal!r}.")
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise SurrogateError(f"{source}: {suffix} files are not read. Save it as .xlsx or CSV.")
    if not (is_workbook := suffix in (".xlsx", ".xlsm")) and sheet is not None:
        raise SurrogateError(f"{source} is not a workbook, so it has no sheet {sheet!r}.")
    data = _read_bytes(source, is_packed=suffix == ".gz")
    if is_workbook:
        return read_workbook(data, source, expected, decimal, sheet)
    if suffix in (".parquet", ".pq"):
        return without_index(read_parquet(data, source))
    return DelimitedText(data, source, expected).read(decimal)


def _read_bytes(source: str, is_packed: bool) -> bytes:
    try:
        with open(source, "rb") as file:
            check_size(source, os.fstat(file.fileno()).st_size, MAX_BYTES, "bytes")
            data = io.BytesIO()
            while chunk := file.read(1 << 20):  # A pipe has no size to check beforehand.
                data.write(chunk)
                check_size(source, data.tell(), MAX_BYTES, "bytes")
        with gzip.open(io.BytesIO(data.getvalue())) as packed:
            while is_packed and packed.read(1 << 20):  # A small file can unpack to any size.
                check_size(source, packed.tell(), MAX_BYTES, "bytes unpacked")
        return gzip.decompress(data.getvalue()) if is_packed else data.getvalue()
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise SurrogateError(f"Cannot read {source}: {reason}.") from None
