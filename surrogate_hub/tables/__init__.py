"""From files, frames and arrays to checked numbers."""

from surrogate_hub.tables.convert import as_table, row_labels
from surrogate_hub.tables.delimited import TextFormat
from surrogate_hub.tables.files import read_table, text_format
from surrogate_hub.tables.inputs import InputSchema
from surrogate_hub.tables.names import find_column
from surrogate_hub.tables.outputs import Outputs, read_outputs
from surrogate_hub.tables.pairing import paired
from surrogate_hub.tables.table import Table
from surrogate_hub.tables.writing import write_csv

__all__ = [
    "InputSchema",
    "Outputs",
    "Table",
    "TextFormat",
    "as_table",
    "find_column",
    "paired",
    "read_outputs",
    "read_table",
    "row_labels",
    "text_format",
    "write_csv",
]
