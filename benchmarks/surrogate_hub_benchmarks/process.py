"""Running a cell in a process of its own, within its limits."""

import fcntl
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile, gettempdir

import psutil

from surrogate_hub_benchmarks.cell import Cell, Row

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "NPROC"),  # XLA sizes its pool by NPROC.
)
_FOLDERS = re.compile(r"(?<![\w/])/(?:[^/\s'\"]+/)+")
_POLL_SECONDS = 0.1


def run_isolated(cell: Cell, drawn: Iterable[object]) -> Row:
    """Return the cell's findings, with a status and, unless that is "ok", a reason."""
    if reason := cell.method.why_unavailable():
        return failure("unavailable", reason)
    lock_folder = Path(gettempdir(), "surrogate-hub-bench")
    lock_folder.mkdir(exist_ok=True)
    with (
        locked(lock_folder, shared=cell.timing == "none") as lock,
        TemporaryFile() as request,
        TemporaryFile() as reply,
        TemporaryFile() as log,
    ):
        pickle.dump((cell, tuple(drawn)), request)
        request.seek(0)
        started = time.monotonic()
        with _start(cell, request.fileno(), reply.fileno(), log.fileno(), lock) as process:
            try:
                exceeded = _watch(process, cell)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)  # With whatever it has started.
        found: Row = {"cell_s": time.monotonic() - started}
        reply.seek(0)
        for line in reply:
            found |= json.loads(line)
        log.seek(0)
        return _conclude(cell, found, exceeded, process.returncode, log.read())


@contextmanager
def locked(folder: Path, *, shared: bool = False) -> Iterator[int]:
    """Hold a lock that every process on this machine sees, and that a dead holder gives up."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def failure(status: str, reason: str) -> Row:
    """Result files get published, so a reason keeps a file's name but not its folders."""
    return {"status": status, "reason": _FOLDERS.sub("", " ".join(reason.split()))[:300]}


def _start(cell: Cell, request: int, reply: int, log: int, lock: int) -> subprocess.Popen[bytes]:
    backend = cell.method.name if cell.method.kind == "backend" else ""
    arguments = (str(request), str(reply), backend, *cell.method.modules())
    variables = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(cell.threads))
    variables.pop("MALLOC_TRIM_THRESHOLD_", None)  # Dask sets it, and it slows large arrays.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "surrogate_hub_benchmarks.child", *arguments],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env=variables,
        pass_fds=(request, reply, lock),  # With the lock, even an orphan overlaps nothing.
        start_new_session=True,
    )


def _watch(process: subprocess.Popen[bytes], cell: Cell) -> str | None:
    """Wait until the process ends or exceeds a limit, and return the status for the latter."""
    deadline = time.monotonic() + cell.time_limit
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return None
        if time.monotonic() > deadline:
            return "timeout"
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            family = (root, *root.children(recursive=True))
            if sum(each.memory_info().rss for each in family) > cell.memory_limit * 1e9:
                return "memory"


def _conclude(cell: Cell, found: Row, exceeded: str | None, code: int, log: bytes) -> Row:
    stage = found.pop("stage", "the start")
    if exceeded == "timeout":
        return found | failure(exceeded, f"Over {cell.time_limit:g} s, during {stage}.")
    if exceeded or found.get("peak_mb", 0) > cell.memory_limit * 1e3:
        return found | failure("memory", f"Over {cell.memory_limit:g} GB, during {stage}.")
    if "status" not in found:
        cause = signal.strsignal(-code) if code < 0 else f"Exit status {code}"
        last_words = log.decode(errors="replace").strip().rpartition("\n")[2]
        return found | failure("crashed", f"{cause}, during {stage}. {last_words}")
    return found if found["status"] == "ok" else found | failure(found["status"], found["reason"])
