"""A loop's runs: those in its CSV file, and those that have yet to reach it."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.planning.file_roles import (
    FAILURE,
    FileRoles,
    beside,
    infer_outputs,
    present,
    refuse_other_inputs,
    unproven_result,
)
from surrogate_hub.planning.run_file import RunFile, start_file
from surrogate_hub.planning.unsaved import Entry, UnsavedRuns
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.tables import Table, read_outputs
from surrogate_hub.tables.cells import is_word, label_of, read_cell
from surrogate_hub.tables.names import tidy
from surrogate_hub.text import listing, printable, quote

_LONGEST_FAILURE = 500
_LONGEST_CELL = 32_000  # A spreadsheet cuts a longer one, and a CSV reader may refuse it.


class Journal:
    """A row for each run: its inputs, its outputs, why it failed if it did, and any notes.

    A run goes first to a file of unsaved runs, and leaves that once it is in the CSV file. The CSV
    file is read again at each step, since the user may have changed it.

    Attributes:
        space: The one given, which also knows any other labels that the file holds.
        x: (runs, inputs), as `space.schema.read` gives them.
        outputs: By name, NaN where a run gave no value.
    """

    def __init__(
        self, path: str | os.PathLike[str], space: InputSpace, named: Sequence[str] = ()
    ) -> None:
        """`named` are the outputs that the call names."""
        self.path, self.space = Path(path).absolute(), space  # A simulator may change directory.
        if self.path.suffix.lower() != ".csv":
            raise SurrogateError(f"The runs are kept as CSV, so {path} must end in .csv.")
        if present([FAILURE], space.schema.names):
            raise SurrogateError(f"No input can be called {FAILURE!r}, as a column of {path} is.")
        levels = dict(zip(space.schema.names, space.schema.levels, strict=True))
        self._categories = [name for name, labels in levels.items() if labels]
        for name in self._categories:
            _refuse_unreadable_labels(name, levels[name] or ())
        self.x: FloatArray = np.empty((0, len(space.marginals)))
        self.outputs: dict[str, FloatArray] = {}
        self._notes: dict[str, list[str]] = {FAILURE: []}
        self._inputs, self._named = space.schema.names, named
        self._unsaved = UnsavedRuns(beside(self.path, "{}.unsaved"))
        self._written: list[tuple[Entry, int]] = []  # With the number of rows then near it.
        self._is_held = False
        self._unproven: str | None = None
        self._loaded: RunFile | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def failures(self) -> int:
        return sum(map(bool, self._notes[FAILURE]))

    def columns(self) -> dict[str, Any]:
        notes = {name: np.array(cells, object) for name, cells in self._notes.items()}
        return self.space.columns(self.x) | self.outputs | notes

    @contextmanager
    def opened(self, arguments: Sequence[str], runs: int) -> Iterator[None]:
        """Lock the file, and check it against a call whose function takes these `arguments`."""
        from filelock import FileLock, Timeout

        # The system frees this lock when its process ends, so a kill leaves nothing in the way.
        lock = FileLock(beside(self.path, ".{}.lock"), timeout=0)
        try:
            self.path.resolve().parent.stat()  # The lock would make a folder that was mistyped.
            lock.acquire()
        except Timeout:
            raise SurrogateError(
                f"Another loop is using {self.path}. Wait for it, or give this one its own file."
            ) from None
        except OSError as error:
            raise self._cannot_write(error) from error
        try:
            self._start(arguments, runs)
            yield
            self.save()
        finally:
            lock.release()
        if self._unsaved.entries:
            message = f"{self.path} is still open in another program. {self._unsaved.whereabouts()}"
            warnings.warn(message, SurrogateWarning, 4)

    def _start(self, arguments: Sequence[str], runs: int) -> None:
        try:
            self._unsaved.entries = self._unsaved.on_disk()
            if any({*entry.setting} != {*self._inputs} for entry in self._unsaved.entries):
                raise SurrogateError(
                    f"{self._unsaved.path} holds runs with other inputs. Resume the loop that made "
                    "them, or start another file."
                )
            if not self._has_content() or self._is_unused():
                start_file(self.path, [*self._inputs, FAILURE])
                FileRoles(self._inputs).save(self.path)
            table = self._file().read()
            inputs, named = (present(each, table.names) for each in (self._inputs, self._named))
            named = [name for name in named if name not in inputs]
            saved = FileRoles.load(self.path, table.names)
            refuse_other_inputs(table, inputs, saved, named, arguments)
            outputs = saved.outputs or infer_outputs(table, inputs, named)
            self._unproven = None if saved.outputs else unproven_result(table, outputs)
            for name in present(self._categories, saved.inputs if saved.outputs else ()):
                if name not in saved.categories:
                    raise SurrogateError(f"{quote(name)} is a number in {self.path}, not a label.")
            self.outputs = dict.fromkeys([*outputs, *named], np.empty(0))
            self._load(self._file())
            if len(self) < runs:  # Before a run is paid for, find out that it can be written.
                try:
                    self.path.open("ab").close()
                except OSError as error:
                    if not self._is_in_use(error):
                        raise
        except OSError as error:
            raise self._cannot_write(error) from error
        self.save()

    def _has_content(self) -> bool:
        return self.path.exists() and bool(self.path.read_bytes().strip())

    def _is_unused(self) -> bool:
        """Whether the file is only the header that a loop with other inputs began it with."""
        names = self.path.read_bytes().decode("utf-8-sig", "replace").strip().split(",")
        saved = FileRoles.load(self.path, names)
        return names == [*saved.inputs, FAILURE] and {*saved.inputs} != {*self._inputs}

    def spelled(self, results: Mapping[str, float | str]) -> dict[str, float | str]:
        """Return results under the file's own spelling of their names, where that differs."""
        known = [name for name in (*self.outputs, *self._notes) if name not in results]
        return {(present([name], known) or [name])[0]: value for name, value in results.items()}

    def entry(
        self, row: FloatArray, results: Mapping[str, float | str], failure: str | None
    ) -> Entry:
        """Give each result its column. This changes nothing."""
        numbers: dict[str, float] = {}
        texts = {FAILURE: printable(tidy(failure or ""))[:_LONGEST_FAILURE]}

        def free(name: str, taken: Sequence[str]) -> str:
            return free(name + "_", taken) if not name or name in taken else name

        # A column is of one kind, so a result of the other kind goes beside it.
        worded = [name for name, cells in self._notes.items() if _holds_words(cells)]
        for name, value in results.items():
            taken = [*self._inputs, *numbers, *texts]
            if not isinstance(value, str):
                numbers[free(name, [*taken, *worded])] = value
                continue
            for start in range(0, len(value) or 1, _LONGEST_CELL):
                column = free(name, [*taken, *texts, *self.outputs, *self._named])
                texts[column] = value[start : start + _LONGEST_CELL]
        entry = Entry(self.space.setting(row), numbers, texts)
        return entry._replace(repeat=self._count_equal(entry))

    def add(self, entry: Entry) -> None:
        """Keep a run. After an interruption, it is safe to add the same entry again."""
        self._unsaved.put(entry)
        self.save()

    def set_aside(self, entry: Entry) -> None:
        """Leave a run for the next loop to add. This needs no lock."""
        self._unsaved.put(entry)

    def notes(self, name: str) -> list[str]:
        """Return a column of text, or nothing if there is no such column."""
        return next((self._notes[each] for each in present([name], [*self._notes])), [])

    def confirm_results(self, entry: Entry) -> None:
        """Stop if the first run shows that a column which was taken for a result is none."""
        if entry.texts[FAILURE]:
            return
        name, self._unproven = self._unproven, None
        if name is not None and name not in entry.numbers:
            FileRoles.forget(self.path)
            raise SurrogateError(
                f"The function gave no {quote(name)}, which the earlier runs in {self.path} have. "
                "If it is an input, add it to the bounds and fill it in for this run, which is "
                "kept. Otherwise call loop again."
            )

    def save(self) -> None:
        """Take in what the user has changed, and write the runs that the file lacks."""
        try:
            restored = self._write_unsaved()
        except (OSError, SurrogateError) as error:
            if not self._is_in_use(error) or self._unsaved.only_in_memory():
                problem = self._cannot_write(error) if isinstance(error, OSError) else error
                raise SurrogateError(f"{problem} {self._unsaved.whereabouts()}".strip()) from error
            restored, is_new, self._is_held = 0, not self._is_held, True
        else:
            is_new = self._is_held = False
        for entry in self._unsaved.entries:
            self._count_in(entry)
        if is_new:
            message = f"{self.path} is open in another program. {self._unsaved.whereabouts()}"
            warnings.warn(message, SurrogateWarning, 2)
        if restored:
            message = f"{self.path} was saved without the last {restored} runs, so they were added."
            warnings.warn(f"{message} To delete runs, stop the loop first.", SurrogateWarning, 2)

    def _write_unsaved(self) -> int:
        """Return how many of them had been written before."""
        file = self._loaded
        is_new = any({*each.numbers} - {*self.outputs} for each in self._unsaved.entries)
        if is_new or file is None or not self.path.exists() or self.path.read_bytes() != file.data:
            self._load(file := self._file())
        restored = 0
        # An editor that was opened earlier saves the file without the runs made since.
        while self._written and self._is_gone(*self._written[-1]):
            self._unsaved.put(self._written.pop()[0], first=True)
            restored += 1
        while self._unsaved.entries:
            entry = self._unsaved.entries[0]
            if self._count_equal(entry) <= entry.repeat:
                self._loaded = None
                if self._append(file, entry) is file:  # Reading it again would tell nothing new.
                    self._count_in(entry)
                    self._loaded = file
                else:
                    self._load(file := self._file())
                if not entry.texts[FAILURE]:  # A failed run is deleted to have it tried again.
                    self._written.append((entry, self._count_near(entry)))
            del self._unsaved.entries[0]
        self._unsaved.remove_file()
        return restored

    def _is_gone(self, entry: Entry, near: int) -> bool:
        return self._count_near(entry) < near and self._count_equal(entry) <= entry.repeat

    def _append(self, file: RunFile, entry: Entry) -> RunFile:
        """Return the same `file`, unless it needed new columns."""
        cells = entry.setting | entry.numbers | {k: v for k, v in entry.texts.items() if v}
        if not file.has_rows and file.names == (*self._inputs, FAILURE):
            start_file(self.path, [*entry.setting, *entry.numbers, *entry.texts])
            file = self._file()
        is_known = {name: name in file.names for name in cells}
        is_known |= {name: bool(present([name], file.names)) for name in (*self._inputs, FAILURE)}
        if new := [name for name in cells if not is_known[name]]:
            file.widen(new)
            file = self._file()
        FileRoles(self._inputs, [*self.outputs | entry.numbers], self._categories).save(self.path)
        file.append({present([name], file.names)[0]: value for name, value in cells.items()})
        return file

    def _file(self) -> RunFile:
        if not self._has_content():  # It was deleted, or emptied.
            start_file(self.path, [*self._inputs, FAILURE])
        file = RunFile(self.path, self._inputs)
        # A row typed by hand is likely to stop at its last result.
        if (failure := present([FAILURE], file.names)) and file.ends_early(
            file.names.index(failure[0])
        ):
            file.widen([])
            return RunFile(self.path, self._inputs)
        return file

    def _load(self, file: RunFile) -> None:
        """Become what the file holds."""
        with warnings.catch_warnings():  # The first reading has said what it leaves out.
            warnings.filterwarnings("ignore", ".* left out", SurrogateWarning)
            table = file.read()
        inputs, x = table.select(self._inputs), self.x[:0]
        if len(table):
            self.space = self.space.knowing(inputs)
            x = self.space.schema.read(inputs).copy()
        returned = [name for entry in self._unsaved.entries for name in entry.numbers]
        wanted = present([*self.outputs, *returned], table.names)
        outputs, notes = {}, {FAILURE: [""] * len(table)}
        for name in table.names:
            if name in wanted:
                outputs[name] = (
                    read_outputs(table.select([name])).values[:, 0] if len(x) else x[:, 0]
                )
            elif name not in inputs.names:
                notes[FAILURE if present([FAILURE], [name]) else name] = file.as_typed(table, name)
        self.x, self.outputs, self._notes, self._loaded = x, outputs, notes, file

    def _count_in(self, entry: Entry) -> None:
        """Let a run count before it is in the file."""
        if self._count_equal(entry) > entry.repeat:
            return
        row, self._loaded = self.row(entry.setting), None
        outputs, notes = {}, {}
        for name in {**self.outputs, **entry.numbers}:
            earlier = self.outputs.get(name, np.full(len(self), math.nan))
            outputs[name] = np.append(earlier, entry.numbers.get(name, math.nan))
        for name in {**self._notes, **entry.texts}:
            notes[name] = [*self._notes.get(name, [""] * len(self)), entry.texts.get(name, "")]
        # All at once, so that Ctrl-C cannot leave columns of different lengths.
        self.x, self.outputs, self._notes = np.vstack([self.x, row]), outputs, notes

    def row(self, values: Mapping[str, Any]) -> FloatArray:
        """Return a setting as (1, inputs)."""
        cells = tuple(np.array([values[name]], object) for name in self._inputs)
        setting = Table(self._inputs, cells, str(self._unsaved.path))
        self.space = self.space.knowing(setting)
        return self.space.schema.read(setting)

    def _count_equal(self, entry: Entry) -> int:
        is_equal = (self.x == self.row(entry.setting)).all(axis=1)
        for name, value in entry.numbers.items():
            column = self.outputs.get(name, np.full(len(self), math.nan))
            is_equal &= np.isclose(column, value, rtol=0, atol=0, equal_nan=True)
        return int(is_equal.sum())

    def _count_near(self, entry: Entry) -> int:
        """Count the rows that could be this setting, after a spreadsheet has rounded them."""
        row = self.row(entry.setting)
        gaps = np.abs(self.space.positions(self.x) - self.space.positions(row))
        return int((gaps.max(axis=1) < 0.01).sum())

    def _is_in_use(self, error: BaseException | None) -> bool:
        """Windows denies access to a file that a spreadsheet has open, though it may be written."""
        while error is not None and not isinstance(error, OSError):
            error = error.__cause__ or error.__context__
        return isinstance(error, PermissionError) and os.access(self.path, os.W_OK)

    def _cannot_write(self, error: OSError) -> SurrogateError:
        return SurrogateError(f"Cannot write {self.path}: {error.strerror or error}.")


def _refuse_unreadable_labels(name: str, labels: Sequence[str]) -> None:
    read = [label_of(read_cell(label)) for label in labels]
    if lost := [a for a, b in zip(labels, read, strict=True) if not b or read.count(b) > 1]:
        raise SurrogateError(
            f"A CSV file cannot keep the labels {listing(lost)} of {quote(name)} apart, from each "
            "other or from an empty cell. Put a letter before them."
        )


def _holds_words(cells: Sequence[str]) -> bool:
    return any(is_word(read_cell(cell.replace(",", "."))) for cell in set(cells))
