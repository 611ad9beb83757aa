"""The limits that a container or a batch scheduler sets through Linux's control groups.

A limit on any ancestor binds too, and SLURM's are on the job, above the task's own group.
joblib's `cpu_count` reads only the topmost group, and psutil reads none.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROCESS = Path("/proc/self")
# The files of versions 2 and 1: the limit, the use, and the prefix of memory.stat's totals.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
_CPU_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def memory_left(resident: int) -> Iterator[int]:
    """Yield the bytes left under each limit, given those that this process holds."""
    for group in _groups("memory"):
        for limit, use, prefix in _MEMORY_FILES:
            used = resident
            with suppress(OSError, ValueError, KeyError):
                lines = (group / "memory.stat").read_text().splitlines()
                stat = {name: int(size) for name, size in map(str.split, lines)}
                # The kernel drops cached files before it ends a process.
                cached = stat[f"{prefix}active_file"] + stat[f"{prefix}inactive_file"]
                used = int((group / use).read_text()) - cached
            with suppress(OSError, ValueError):  # No such file, or the word "max".
                yield int((group / limit).read_text()) - used


def cpu_quotas() -> Iterator[float]:
    """Yield how many cores' worth of time each limit allows."""
    for group in _groups("cpu"):
        for names in _CPU_FILES:
            with suppress(OSError, ValueError):
                quota, period = (int(w) for n in names for w in (group / n).read_text().split())
                if quota > 0:
                    yield quota / period


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folder of this process's group and of each ancestor that is mounted."""
    try:
        memberships = (_PROCESS / "cgroup").read_text(errors="replace").splitlines()
        mounts = (_PROCESS / "mountinfo").read_text(errors="replace").splitlines()
    except OSError:  # Not Linux.
        return
    rows = (line.split(":", 2) for line in memberships)
    own = {name: Path(path) for _, names, path in rows for name in names.split(",")}
    for mount in mounts:
        fields = mount.split(" ")
        root, top, kind, options = fields[3], Path(fields[4]), fields[-3], fields[-1]
        if kind == "cgroup2":
            group = own.get("")
        elif kind == "cgroup" and controller in options.split(","):
            group = own.get(controller)
        else:
            continue
        below = group.relative_to(root) if group and group.is_relative_to(root) else Path()
        yield from (top / each for each in (below, *below.parents))
