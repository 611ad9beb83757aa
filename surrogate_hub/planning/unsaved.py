"""Runs that are on their way to a loop's file, kept in a file beside it until they arrive."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """One run, by column.

    Attributes:
        repeat: How many equal runs came before it, so that writing it again adds nothing.
    """

    setting: dict[str, Any]
    numbers: dict[str, float]
    texts: dict[str, str]
    repeat: int = 0


class UnsavedRuns:
    """A queue, with a line of JSON on disk for each entry."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: list[Entry] = []

    def on_disk(self) -> list[Entry]:
        entries = []
        for line in self.path.read_bytes().split(b"\n") if self.path.is_file() else ():
            with suppress(ValueError):  # Empty, or cut short by a kill.
                entries.append(Entry(**json.loads(line)))
        return entries

    def put(self, entry: Entry, *, first: bool = False) -> None:
        if entry not in self.entries:
            self.entries.insert(0 if first else len(self.entries), entry)
        # If only this fails, the loop's file has the run. If both do, the error quotes it.
        with suppress(OSError), self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(entry._asdict()))
            file.flush()
            os.fsync(file.fileno())

    def remove_file(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def only_in_memory(self) -> list[Entry]:
        kept = set()
        with suppress(OSError):
            kept = {*map(json.dumps, self.on_disk())}
        return [entry for entry in self.entries if json.dumps(entry) not in kept]

    def whereabouts(self) -> str:
        """Return a sentence for a message, if there are any entries."""
        if lost := self.only_in_memory():
            runs = [entry.setting | entry.numbers | entry.texts for entry in lost]
            return f"Nor could these runs be kept in {self.path}, so copy them from here: {runs}"
        if not self.entries:
            return ""
        return (
            f"The runs that it lacks are kept in {self.path}, and the loop adds them when it can."
        )
