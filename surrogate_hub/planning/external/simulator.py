"""A `Program` as a loop's simulator."""

import glob
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.external.folders import RunFolders
from surrogate_hub.planning.external.program import Program
from surrogate_hub.planning.file_roles import FOLDER
from surrogate_hub.planning.journal import Journal
from surrogate_hub.planning.simulator import Outcome, Simulator
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.marginals import Choice


class ProgramSimulator(Simulator):
    """Each run's folder is marked until the run is in the file, so a kill loses none that ended."""

    def __init__(self, program: Program, space: InputSpace, journal: Journal) -> None:
        super().__init__(program, space)
        program.check(space.schema.names)
        path, self._journal = journal.path, journal
        self._is_resumed, self._prefix = path.exists(), f".{path.name}."
        self._marker = f"{self._prefix}unrecorded"
        root, permit = (
            program.folder or path.with_suffix(""),
            f"{self._prefix}{uuid4().hex}.running",
        )
        self._folders = RunFolders(program, root, path.parent, self._marker, permit)
        # A program that reads a count may refuse "16.0".
        self._whole = [
            name
            for name, each in zip(space.schema.names, space.marginals, strict=True)
            if isinstance(each, Choice) and not each.labels
            if all(value % 1 == 0 and abs(value) < 1e15 for value in each.values)
        ]

    @property
    def arguments(self) -> list[str]:
        return []

    @contextmanager
    def opened(self) -> Iterator[list[tuple[FloatArray, Outcome]]]:
        # A loop that was killed may still have runs on other machines.
        for permit in self._folders.root.glob(f"{glob.escape(self._prefix)}*.running"):
            permit.unlink(missing_ok=True)
        with self._folders.permitted():
            yield [*self._unrecorded()]

    def _unrecorded(self) -> Iterator[tuple[FloatArray, Outcome]]:
        folders, journal = self._folders, self._journal
        for marker in sorted(folders.root.glob(f"*/{glob.escape(self._marker)}")):
            record = folders.record(marker.parent)
            if not self._is_resumed or {*record.get("inputs", ())} != {*self._space.schema.names}:
                marker.unlink()
            elif "seconds" in record:
                outcome = folders.outcome(marker.parent, record)
                if outcome.results[FOLDER] in journal.notes(FOLDER):
                    marker.unlink()
                else:
                    yield journal.row(record["inputs"])[0], outcome

    def stop(self) -> None:
        self._folders.stop()

    def forget(self, outcome: Outcome) -> None:
        with suppress(OSError, KeyError):
            (self._folders.base / str(outcome.results[FOLDER]) / self._marker).unlink()

    def task(self, row: FloatArray) -> Callable[[], Any]:
        setting = self._space.setting(row)
        setting |= {name: int(setting[name]) for name in self._whole}
        is_unproven = not any(np.isfinite(y).any() for y in self._journal.outputs.values())
        return partial(self._folders.run, setting, is_unproven)
