"""The formats, by suffix."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from surrogate_hub.errors import SurrogateError
from surrogate_hub.export.c_source import c_source
from surrogate_hub.export.description import Description
from surrogate_hub.export.fmu import fmu
from surrogate_hub.export.onnx_model import onnx_model
from surrogate_hub.export.page import page


class Format(NamedTuple):
    """What prints a description under a name, and whether it has the uncertainty by default."""

    printed: Callable[[Description, str, bool], bytes]
    uncertainty: bool


_FORMATS = {
    ".onnx": Format(onnx_model, True),
    ".c": Format(c_source, False),
    ".fmu": Format(fmu, False),
    ".html": Format(page, True),
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        raise SurrogateError(f"Cannot export to {path}: end the name in .onnx, .c, .fmu or .html.")
    return _FORMATS[path.suffix.lower()]


def identifier(path: Path) -> str:
    """Return the file's name as one that C and FMI accept."""
    name = re.sub("[^A-Za-z0-9]+", "_", path.stem).strip("_")[:40]
    return name if name[:1].isalpha() and name.lower() != "sh" else f"model_{name}".rstrip("_")
