"""A numbered folder for each run of a program: making the run, and reading how it ended."""

import json
import math
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path, PurePath
from typing import Any, Protocol
from uuid import uuid4

from surrogate_hub.errors import SurrogateError
from surrogate_hub.planning.external.results import Results, last_words, read_results
from surrogate_hub.planning.file_roles import FOLDER
from surrogate_hub.planning.simulator import CannotRun, Outcome
from surrogate_hub.tables.cells import is_number
from surrogate_hub.text import listing, quote

RECORD, STDOUT, STDERR = "hub-run.json", "stdout.txt", "stderr.txt"
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
# Beyond the reach of the terminal's Ctrl-C, and of a kill that is aimed at the loop's group.
_APART: dict[str, Any] = (
    {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    if sys.platform == "win32"
    else {"start_new_session": True}
)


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
            raise CannotRun(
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
        words = [_SUPERVISOR, RECORD, STDOUT, STDERR, str(os.getpid()), self.root / self.permit]
        process = subprocess.Popen(
            [sys.executable, "-P", *words],
            cwd=folder,
            env=os.environ | {"PWD": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            **_APART,
        )
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):  # On Windows, Ctrl-C ends no wait.
                    said = process.communicate(timeout=0.5)[1].decode(errors="replace")
                    return said.strip().rpartition("\n")[2]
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
                found = read_results(folder / self.program.results, self.program.outputs)
                results, failure = self._chosen(found, record["inputs"], is_unproven)
        except CannotRun:
            raise
        except FileNotFoundError as error:
            failure = f"it left no {Path(error.filename).name}"
        except (OSError, SurrogateError) as error:
            failure = str(error)
        return Outcome(results | {FOLDER: shown.as_posix()}, failure)

    def _chosen(
        self, found: Results, inputs: Mapping[str, Any], is_unproven: bool
    ) -> tuple[Results, str | None]:
        """Return the outputs among what was found, and what is wrong with them."""
        wanted, source = self.program.outputs, self.program.results
        found = {k: math.nan if v in (math.inf, -math.inf) else v for k, v in found.items()}
        if not wanted:
            numbers: Results = {k: v for k, v in found.items() if not isinstance(v, str)}
            # A program may well print its inputs, rounded.
            numbers = {k: v for k, v in numbers.items() if k not in inputs} or {
                k: v for k, v in numbers.items() if not _is_echo(v, inputs[k])
            }
            if any(map(is_number, numbers.values())):
                return numbers, None
            last = [f", but {k} = {quote(str(v))}" for k, v in found.items() if k not in inputs]
            return {}, f"{source} has no name = number{''.join(last[-1:])}"
        chosen: Results = {}
        failures = []
        for name in wanted:
            own = {k: v for k, v in found.items() if k == name or k.startswith(f"{name}[")}
            chosen |= {k: v for k, v in own.items() if is_number(v)}
            for key in [k for k, v in own.items() if not is_number(v)][:1]:
                failures.append(f"it gave {key} = {quote(str(own[key]))}, not a finite number")
            if not own:
                others = {k.casefold(): k for k in found if k not in (*wanted, *inputs)}
                near = get_close_matches(name.casefold(), others, 1, 0.7)
                near += [k for k in others if k.startswith(f"{name.casefold()} ")]
                if near and is_unproven:
                    raise CannotRun(
                        f"The program gave no {quote(name)}. Did you mean "
                        f"{quote(others[near[0]])}? Start again, and this run will be taken in."
                    )
                rest = f", but has {listing([*others.values()], 6)}" if others else ""
                failures.append(f"{source} has no {quote(name)}{rest}")
        return chosen, next(iter(failures), None)


def _is_echo(result: float | str, given: Any) -> bool:
    return isinstance(given, str) or math.isclose(float(result), given, rel_tol=1e-2)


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
