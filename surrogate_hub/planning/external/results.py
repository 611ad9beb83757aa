"""Reading a program's results: `name = value` lines, JSON or CSV."""

import csv
import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

from surrogate_hub.errors import SurrogateError
from surrogate_hub.planning.simulator import CannotRun
from surrogate_hub.tables import read_table
from surrogate_hub.tables.cells import is_number, is_word, read_cell
from surrogate_hub.tables.delimited import as_utf8
from surrogate_hub.tables.limits import MAX_BYTES, MAX_COLUMNS, check_size
from surrogate_hub.tables.names import tidy
from surrogate_hub.text import listing, quote

Results = dict[str, float | str]

_BLOCK_BYTES = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# What passes for an output's name unasked. "step 12: residual" and "Solving for p, residual" don't.
_NAME = re.compile(r"[^\W\d][^\s,:;]*( [^\s,:;\d][^\s,:;]*){0,3}")
_PAIR = re.compile(r"([^\s=,;]+) ?= ?([^\s=,;]+)(?:[,;] ?| |$)")
# A unit or a remark may follow a number, but not the rest of that number.
_REMARK = re.compile(r"(?i)[,;]$|;? (?![ed] ?[-+]?\d|[x×] ?10)(?=[^\W\d]|[%°(\[#!]|1/)[^=]*$")
_ALARM = re.compile(r"(?i)error|fatal|diverg")


def read_outputs(
    path: Path, wanted: Sequence[str], inputs: Mapping[str, Any], is_unproven: bool
) -> tuple[Results, str | None]:
    """Return the `wanted` results, or else all numbers, and why the run failed if it did.

    While no run has succeeded (`is_unproven`), a name close to a missing one is taken for a slip.
    """
    found = _read(path, wanted)
    found = {k: math.nan if v in (math.inf, -math.inf) else v for k, v in found.items()}
    if not wanted:
        return _all_numbers(found, inputs, path.name)
    chosen: Results = {}
    failures = []
    for name in wanted:
        own = {k: v for k, v in found.items() if k == name or k.startswith(f"{name}[")}
        chosen |= {k: v for k, v in own.items() if is_number(v)}
        failures += [
            f"it gave {k} = {quote(str(v))}, not a finite number"
            for k, v in own.items()
            if not is_number(v)
        ]
        if not own:
            others = [k for k in found if k not in (*wanted, *inputs)]
            if is_unproven:
                _refuse_slip(name, others)
            rest = f", but has {listing(others, 6)}" if others else ""
            failures.append(f"{path.name} has no {quote(name)}{rest}")
    return chosen, next(iter(failures), None)


def _refuse_slip(name: str, others: Sequence[str]) -> None:
    spelled = {other.casefold(): other for other in others}
    near = get_close_matches(name.casefold(), spelled, 1, 0.7)
    if near := near or [k for k in spelled if k.startswith(f"{name.casefold()} ")]:
        raise CannotRun(
            f"The program gave no {quote(name)}. Did you mean {quote(spelled[near[0]])}? "
            "Start again, and this run will be taken in."
        )


def _all_numbers(
    found: Results, inputs: Mapping[str, Any], source: str
) -> tuple[Results, str | None]:
    numbers: Results = {k: v for k, v in found.items() if not isinstance(v, str)}
    # A program may well print its inputs, rounded.
    numbers = {k: v for k, v in numbers.items() if k not in inputs} or {
        k: v for k, v in numbers.items() if not _is_echo(v, inputs[k])
    }
    if any(map(is_number, numbers.values())):
        return numbers, None
    last = [f", but {k} = {quote(str(v))}" for k, v in found.items() if k not in inputs]
    return {}, f"{source} has no name = number{''.join(last[-1:])}"


def _is_echo(result: float | str, given: Any) -> bool:
    return isinstance(given, str) or math.isclose(float(result), given, rel_tol=1e-2)


def _read(path: Path, wanted: Sequence[str]) -> Results:
    """Return the last value under each name. With `wanted`, others may be left out."""
    if path.suffix.lower() == ".json":
        check_size(path.name, path.stat().st_size, MAX_BYTES, "bytes")
        try:
            content = json.loads(as_utf8(path.read_bytes(), path.name)[0])
        except ValueError as error:
            raise SurrogateError(f"{path.name} is not valid JSON: {error}") from None
        return dict(_flattened("" if isinstance(content, dict) else "y", content))
    if path.suffix.lower() in (".csv", ".tsv"):
        return _from_table(path, wanted)
    return _from_lines(path, wanted)


def _flattened(name: str, content: Any) -> Iterator[tuple[str, float | str]]:
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _flattened(f"{name}.{tidy(key)}" if name else tidy(key), value)
    elif isinstance(content, list):
        for place, value in enumerate(content):
            yield from _flattened(f"{name}[{place}]" if content[1:] else name, value)
    else:
        yield name, str(content) if isinstance(content, bool) else read_cell(content)


def _from_table(path: Path, wanted: Sequence[str]) -> Results:
    """Take the last row, unless each row is a name and its value."""
    listed = _named_rows(path)
    first = next(iter(listed.values()), "")
    is_list = is_number(first) or str(first).lower() == "value"  # Unlike "status,y" over "ok,1.5".
    if is_list or any(is_number(listed.get(name, "")) for name in wanted):
        return listed
    last = read_table(path).take(slice(-1, None))
    return {name: last.distinct(j)[0][0] for j, name in enumerate(last.names)}


def _named_rows(path: Path) -> Results:
    """`read_table` would want a header, and leave out a result called "total" as a summary."""
    check_size(path.name, path.stat().st_size, MAX_BYTES, "bytes")
    lines = as_utf8(path.read_bytes(), path.name)[0].decode("utf-8-sig").splitlines()
    lines = [line for line in lines[-MAX_COLUMNS:] if line.strip(" ,;\t")]
    separator = next((each for each in ";\t" if each in "".join(lines[-1:])), ",")
    try:
        rows = [row for row in csv.reader(lines, delimiter=separator) if row[1:]]
    except csv.Error:
        return {}
    if not all(is_word(read_cell(row[0])) for row in rows):
        return {}
    decimal = "," if separator == ";" else "."
    return {tidy(name): read_cell(value.replace(decimal, ".")) for name, value, *_ in rows}


def _from_lines(path: Path, wanted: Sequence[str]) -> Results:
    """Read from the end, where the results of a long log are."""
    found: dict[str, str] = {}
    seen: set[bytes] = set()
    missing = {*wanted}
    for line in _lines_backwards(path):
        start, equals, rest = line.partition(b"=")
        if not equals or (start in seen and b"=" not in rest):
            continue
        for name, text in reversed(_pairs(_decoded(line))):
            if name not in found and (name in wanted or _NAME.fullmatch(name)):
                found[name] = text
                missing.discard(name)
                if b"=" not in rest:
                    seen.add(start)
        if wanted and not missing:
            break
        if not wanted:
            check_size(path.name, len(found), MAX_COLUMNS, "names")
    return dict(pair for name in reversed(found) for pair in _values(name, found[name]))


def _pairs(line: str) -> list[tuple[str, str]]:
    if line.count("=") > 1 and not _PAIR.sub("", line):
        return _PAIR.findall(line)
    name, _, text = line.partition("=")
    return [] if text.startswith("=") else [(name.strip(), text.strip())]


def _values(name: str, text: str) -> Iterator[tuple[str, float | str]]:
    """Yield a number or, for a list in brackets or with spaces between, one for each place."""
    bare = _REMARK.sub("", text, count=1)
    is_bracketed = bare[:1] + bare[-1:] == "[]"
    cells = re.split(
        r",? |," if is_bracketed else ",? ", bare.strip("[] ") if is_bracketed else bare
    )
    values = [*map(read_cell, cells)]
    is_word_for_number = bare.lower() in ("true", "false")
    if is_word_for_number or any(isinstance(value, str) for value in values):
        yield name, text
    else:
        yield from _flattened(name, values or math.nan)


def last_words(path: Path) -> str:
    """Return the line that most likely says why a program failed: a late alarm, or the last."""
    lines = [text for line in islice(_lines_backwards(path), 50) if (text := _decoded(line))]
    return next(filter(_ALARM.search, lines), lines[0] if lines else "")[:300]


def _lines_backwards(path: Path) -> Iterator[bytes]:
    """Yield the lines from last to first. Without its zero bytes, UTF-16 is ASCII."""
    with path.open("rb") as file:
        end, rest = file.seek(0, os.SEEK_END), b""
        while end > 0:
            start = file.seek(max(0, end - _BLOCK_BYTES))
            block = file.read(end - start).replace(b"\0", b"") + rest[: 4 * _BLOCK_BYTES]
            rest, *lines = block.replace(b"\r", b"\n").split(b"\n")
            yield from reversed(lines)
            end = start
        yield rest.removeprefix(b"\xff\xfe").removeprefix(b"\xfe\xff")


def _decoded(line: bytes) -> str:
    try:
        text = (line if line.isascii() else as_utf8(line, "")[0]).decode()
    except SurrogateError:
        text = line.decode(errors="replace")
    return " ".join(_COLOUR.sub("", text).split())
