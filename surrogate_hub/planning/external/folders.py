"""A numbered folder for each run of a program: making the run, and reading how it ended."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, Protocol
from uuid import uuid4

from surrogate_hub.errors import SurrogateError
from surrogate_hub.planning.external.results import Results, last_words, read_outputs
from surrogate_hub.planning.file_roles import FOLDER
from surrogate_hub.planning.simulator import CannotRun, Outcome, RunEnded

RECORD, STDOUT, STDERR = "hub-run.json", "stdout.txt", "stderr.txt"
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
# Beyond the reach of the terminal's Ctrl-C, and of a kill that is aimed at the loop's group.
_APART: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    _APART = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}


class Runnable(Protocol):
    """What is needed of a `Program`."""

    outputs: tuple[str, ...]
    results: PurePath
    timeout: float | None

    def prepare(self, folder: Path, setting: Mapping[str, Any]) -> list[str]: ...


@dataclass(frozen=True)
class RunFolders:
    """The folders under `root`. This goes to the workers, wherever they are.

    Attributes:
        base: What a folder's name in the results is relative to.
        marker: The name of an empty file that a folder holds until its run has been recorded.
        permit: The name of a file under `root`. Runs go on only while it is there.
    """

    program: Runnable
    root: Path
    base: Path
    marker: str | None = None
    permit: str = field(default_factory=lambda: f".{uuid4().hex}.running")

    @contextmanager
    def permitted(self) -> Iterator[None]:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            (self.root / self.permit).touch()
        except OSError as error:
            raise SurrogateError(
                f"Cannot keep the runs' folders in {self.root}: {error.strerror}. "
                "Choose another place with folder= (--folder)."
            ) from error
        try:
            yield
        finally:
            self.stop()

    def stop(self) -> None:
        with suppress(OSError):
            (self.root / self.permit).unlink()

    def run(self, setting: Mapping[str, Any], is_unproven: bool = False) -> Outcome:
        """Make a run. While no run has succeeded, a name close to a missing one stops the loop."""
        if not (self.root / self.permit).exists():
            raise CannotRun(f"A worker cannot see {self.root}. All must share that folder.")
        try:
            folder = self._new_folder()
            command = self.program.prepare(folder, setting)
            record = {"inputs": {**setting}, "command": command, "timeout": self.program.timeout}
            (folder / RECORD).write_text(json.dumps(record, default=float), "utf-8")
            if self.marker:
                (folder / self.marker).touch()
            problem = self._supervise(folder)
        except (OSError, SurrogateError) as error:
            raise CannotRun(f"Cannot set up a run in {self.root}: {error}") from error
        record = self.record(folder)
        if "not_started" in record:
            raise CannotRun(f"Cannot start {command[0]}: {record['not_started']}.{_hint(command)}")
        if "seconds" not in record:
            raise RunEnded(
                f"The run in {folder} was ended from outside{problem and f' ({problem})'}. "
                "Start again to resume."
            )
        return self.outcome(folder, record, is_unproven)

    def _new_folder(self) -> Path:
        number = max((int(name) for name in os.listdir(self.root) if name.isdecimal()), default=0)
        while True:
            number += 1
            with suppress(FileExistsError):  # Another worker has just taken it.
                (folder := self.root / f"{number:04}").mkdir()
                return folder

    def _supervise(self, folder: Path) -> str:
        """Return the supervisor's last words, if it broke down itself."""
        words = [_SUPERVISOR, RECORD, STDOUT, STDERR, os.getpid(), self.root / self.permit]
        process = subprocess.Popen(
            [sys.executable, "-P", *map(str, words)],
            cwd=folder,
            env=os.environ | {"PWD": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            **_APART,
        )
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):  # On Windows, Ctrl-C ends no wait.
                    return process.communicate(timeout=0.5)[1].strip().rpartition("\n")[2]
        except BaseException:
            self.stop()
            process.communicate()
            raise
        finally:
            if process.returncode and os.name == "posix":
                _end_session(process.pid)

    def record(self, folder: Path) -> dict[str, Any]:
        """It has "seconds" only if the run ended of itself, or at its timeout."""
        try:
            return json.loads((folder / RECORD).read_text("utf-8"))
        except (OSError, ValueError):
            return {}

    def outcome(self, folder: Path, record: dict[str, Any], is_unproven: bool = False) -> Outcome:
        shown = folder.relative_to(self.base) if folder.is_relative_to(self.base) else folder
        results: Results = {}
        try:
            if not (failure := _failure(folder, record)):
                path, wanted = folder / self.program.results, self.program.outputs
                results, failure = read_outputs(path, wanted, record["inputs"], is_unproven)
        except CannotRun:
            raise
        except FileNotFoundError as error:
            failure = f"it left no {Path(error.filename).name}"
        except (OSError, SurrogateError) as error:
            failure = str(error)
        return Outcome(results | {FOLDER: shown.as_posix()}, failure)


def _failure(folder: Path, record: dict[str, Any]) -> str | None:
    if "timed_out" in record:
        return f"timeout: it was ended after {record['timeout']:g} s"
    if not (status := record["status"]):
        return None
    cause = f"exit status {status}"
    if status < 0:
        cause = f"signal {-status} ({signal.strsignal(-status)})"
    elif status >= 0xC0000000:  # Windows reports a crash so.
        cause = f"exit status {status:#X}"
    with suppress(OSError):
        if words := last_words(folder / STDERR) or last_words(folder / STDOUT):
            return f"{cause}: {words}"
    return cause


def _hint(command: Sequence[str]) -> str:
    """Explain "No such file" or "Exec format error" of a script that is there."""
    with suppress(OSError), open(command[0], "rb") as file:
        if (line := file.readline(200)).startswith(b"#!"):
            return " It has Windows line ends." if b"\r" in line else " Check its #! line."
        if b"\0" not in line:
            return " Give it a #! line, or put what runs it first."
    return ""


def _end_session(leader: int) -> None:
    """Do the work of a supervisor that was killed."""
    import psutil

    for pid in psutil.pids():
        with suppress(OSError):
            if pid and os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)
