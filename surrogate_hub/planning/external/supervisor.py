"""A script that makes one run of a program, and leaves none of its processes behind.

It is a process apart so that it outlives a loop that is killed. It starts in the run's folder,
reads the command from RECORD, and adds to that file how the run ended. It ends the run early if
the time is up, the process PARENT has gone, or the file PERMIT has been removed.

    python supervisor.py RECORD STDOUT STDERR PARENT PERMIT
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

_POLL_SECONDS = 0.2
_TIDYING_SECONDS = 2.0  # For a solver to return its licence, or mpirun to end its ranks.
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_IS_LINUX = sys.platform == "linux"


def _prctl(option: int, value: int) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class _ProcessTree:
    """All that descends from this process, whether or not its own parent has ended.

    Linux hands such orphans to this process. Elsewhere they are known from an earlier look.
    """

    def __init__(self) -> None:
        self._known: set[psutil.Process] = set()
        if _IS_LINUX:
            _prctl(_PR_SET_CHILD_SUBREAPER, 1)

    def look(self) -> set[psutil.Process]:
        found = {*psutil.Process().children(recursive=True)}
        for orphan in self._known - found:
            with suppress(psutil.Error):
                found |= {orphan, *orphan.children(recursive=True)}
        self._known = {*filter(_is_alive, found)}
        return self._known

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.look() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS / 4)

    def end(self) -> None:
        self._send("terminate")
        self.wait(_TIDYING_SECONDS)
        for _ in range(50):  # One may start another between the look and the signal.
            if not self._send("kill"):
                break
            time.sleep(_POLL_SECONDS / 4)
        with suppress(ChildProcessError):  # In a container, no other process may collect them.
            while _IS_LINUX and os.waitpid(-1, os.WNOHANG)[0]:
                pass

    def _send(self, action: str) -> bool:
        for process in (found := self.look()):
            with suppress(psutil.Error):
                getattr(process, action)()
        return bool(found)


def _supervise(
    record: dict[str, Any], out: str, err: str, parent: str, permit: str
) -> dict[str, Any]:
    """Return how the run ended. Only one that counts has "seconds"."""
    signals = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    tree, owner = _ProcessTree(), psutil.Process(int(parent))
    try:
        with open(out, "wb") as stdout, open(err, "wb") as stderr:
            program = subprocess.Popen(
                record["command"],
                stdout=stdout,
                stderr=stderr,
                # In a group of its own, a script's `kill 0` does not reach this process.
                process_group=0 if os.name == "posix" else None,
                preexec_fn=(lambda: _prctl(_PR_SET_PDEATHSIG, 9)) if _IS_LINUX else None,
            )
    except (OSError, ValueError) as error:
        return {"not_started": getattr(error, "strerror", None) or str(error)}
    start = time.monotonic()
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                program.wait(_POLL_SECONDS)
            seconds = round(time.monotonic() - start, 3)
            if program.returncode is not None:
                if program.returncode:  # A scheduler signals all of a job's processes in turn.
                    time.sleep(_POLL_SECONDS / 4)
                tree.wait(_TIDYING_SECONDS)  # Such as a `tee` that has yet to write the last lines.
                if not signals:
                    return {"status": program.returncode, "seconds": seconds}
            if signals or not _is_alive(owner) or not os.path.exists(permit):
                return {"stopped": True}
            if record["timeout"] is not None and seconds >= record["timeout"]:
                return {"timed_out": True, "seconds": seconds}
            if not _IS_LINUX:
                tree.look()
    finally:
        tree.end()


def main(path: str, *arguments: str) -> None:
    with open(path, encoding="utf-8") as file:
        record = json.load(file)
    record |= _supervise(record, *arguments)
    with open(draft := path + ".part", "w", encoding="utf-8") as file:
        json.dump(record, file, indent=1)
    os.replace(draft, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
