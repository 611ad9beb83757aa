"""For tests that start real processes."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

needs_sh = pytest.mark.skipif(os.name != "posix", reason="its programs are shell scripts")

# Leaves a child, one that ignores SIGTERM, and one in a session of its own whose parent has ended.
HANG = """
sleep 60 &
(trap '' TERM; sleep 60) &
(setsid sleep 60 &) 2>/dev/null
touch hanging
wait
"""


def script(text, name="solver.sh"):
    """Write a program into the current folder, and return the word that starts it."""
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def at_work(folder="runs"):
    """Return the processes that are running in any run's folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * Path(process.cwd()).is_relative_to(Path(folder).resolve())
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
