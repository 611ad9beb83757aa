"""The entry to a cell's own process. It loads no library before the clock has started.

Arguments: the descriptor to read the cell from, the one to write JSON lines to, the backend's
name or "", and the modules to import.
"""

import json
import os
import pickle
import signal
import sys
import threading
import time
from importlib import import_module
from typing import Any

# The module whose measure(cell, drawn, report) does each task.
_MEASURED_BY = {
    "fit": "measure",
    "learn": "campaign",
    "minimize": "campaign",
    "sweep": "sweep.timing",
    "study": "study",
}


def _end_with_the_parent() -> None:
    os.read(0, 1)  # The parent writes nothing, so this returns only once it has gone.
    os.killpg(0, signal.SIGKILL)


def _time_import(backend: str, modules: list[str]) -> float:
    started = time.perf_counter()
    for module in modules:
        import_module(module)
    if backend:
        import_module("surrogate_hub").backends()[backend].load()
    return time.perf_counter() - started


def main(request: str, reply: str, backend: str, *modules: str) -> None:
    def report(**findings: Any) -> None:
        os.write(int(reply), json.dumps(findings).encode() + b"\n")

    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    try:
        report(stage="the import")
        report(import_s=_time_import(backend, list(modules)))
        with open(int(request), "rb") as file:  # An unnamed file that only the parent has written.
            cell, drawn = pickle.load(file)
        module = import_module(f"surrogate_hub_benchmarks.{_MEASURED_BY[cell.task]}")
        module.measure(cell, drawn, report)
        report(status="ok")
    except MemoryError:
        report(status="memory", reason="An allocation failed.")
    except Exception as error:
        report(status="failed", reason=f"{type(error).__name__}: {error}")
    os._exit(0)  # Unloading PyTorch or JAX takes up to a second.


if __name__ == "__main__":
    main(*sys.argv[1:])
