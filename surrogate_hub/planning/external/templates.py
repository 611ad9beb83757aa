"""Putting a run's values into a program's arguments and input files."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.delimited import as_utf8
from surrogate_hub.text import quote

# {name} or {name:8.3f}. After a dollar sign, braces belong to a shell's variable.
_BRACES = re.compile(r"(?<!\$)\{([^{}\r\n]+?)(?::([<>]?\+?#?\d{0,3}(?:\.\d{1,2})?[deEfgGs]))?\}")


def placeholders(text: str) -> set[str]:
    """Return all that stands between braces, and so could name an input."""
    return {found[1] for found in _BRACES.finditer(text)}


def fill(text: str, setting: Mapping[str, Any]) -> str:
    def written(found: re.Match[str]) -> str:
        if found[1] not in setting:
            return found[0]
        value = setting[found[1]]
        try:
            return format(value, found[2]) if found[2] else _plain(value)
        except ValueError:
            raise SurrogateError(f"The format in {found[0]} does not suit {value!r}.") from None

    return _BRACES.sub(written, text)


def _plain(value: Any) -> str:
    """Write a number in full, and so that the most parsers take it for one."""
    if not isinstance(value, float) or "e" not in (text := repr(float(value) + 0.0)):
        return str(value)
    if -1 < value < -1e-30:  # argparse takes -1e-05 for an option.
        return np.format_float_positional(value)
    return text if "." in text else text.replace("e", ".0e")  # To YAML, 1e-05 is text.


@dataclass(frozen=True)
class Template:
    """A file or folder that goes into each run's folder as `name`.

    Attributes:
        text: As it was when the program was stated, or None if it holds no placeholder.
    """

    source: Path
    name: PurePath
    text: str | None = None
    encoding: str = "utf-8"

    @classmethod
    def read(cls, source: Path, name: PurePath) -> "Template":
        try:
            data = b"" if source.is_dir() else source.read_bytes()
        except OSError as error:
            raise SurrogateError(f"Cannot read the template {source}: {error.strerror}.") from None
        if b"{" not in data or (b"\0" in data and data[:2] not in (b"\xff\xfe", b"\xfe\xff")):
            return cls(source, name)
        try:
            encoding = as_utf8(data, str(source))[1]
        except SurrogateError:  # Whatever it is, its bytes come back as they were.
            encoding = "latin-1"
        text = data.decode(encoding)
        return cls(source, name, text, encoding) if _BRACES.search(text) else cls(source, name)

    def write(self, folder: Path, setting: Mapping[str, Any]) -> None:
        target = folder / self.name
        if self.source.is_dir():
            target.mkdir(parents=True, exist_ok=True)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        if self.text is None:
            shutil.copy(self.source, target)
            return
        try:
            target.write_bytes(fill(self.text, setting).encode(self.encoding))
        except UnicodeEncodeError as error:
            lacking = quote(error.object[error.start : error.end])
            raise SurrogateError(
                f"{self.source} cannot hold {lacking}. Save it as UTF-8."
            ) from None
        shutil.copymode(self.source, target)


def read_templates(given: Any) -> tuple[Template, ...]:
    """Take a path, several, or a dict of the name that each has in a run's folder."""
    if not isinstance(given, Mapping):
        paths: Sequence[Any] = [given] if isinstance(given, str | os.PathLike) else given
        given = dict.fromkeys(paths)
    found: dict[PurePath, Template] = {}
    for path, new_name in given.items():
        source = Path(os.path.abspath(os.path.expanduser(path)))
        name = PurePath(new_name or source.name)
        if name.anchor or ".." in name.parts:
            raise SurrogateError(
                f"The template {path} must go inside a run's folder, not to {name}."
            )
        for each in _walk(source, name):
            if (other := found.setdefault(each.name, each)) is not each and each.source.is_file():
                raise SurrogateError(
                    f"{other.source} and {each.source} would both be {each.name} in a run's "
                    "folder. Give one another name there."
                )
    return tuple(found.values())


def _walk(source: Path, name: PurePath) -> Iterator[Template]:
    yield Template.read(source, name)
    for inner in sorted(source.iterdir()) if source.is_dir() else ():
        yield from _walk(inner, name / inner.name)
