"""Refusing work that would not fit in memory, before anything is allocated."""

from surrogate_hub.cgroups import memory_left
from surrogate_hub.errors import SurrogateError

_NOT_WORTH_ASKING = 50e6


def available_bytes() -> int:
    """Return what the machine, a container or a job, and the address-space limit all leave."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *memory_left(used.rss)]
    if hasattr(psutil, "RLIMIT_AS"):
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            room.append(limit - used.vms)
    return max(min(room), 0)


def require_memory(n_bytes: float, task: str, remedy: str) -> None:
    """Refuse `task` unless `n_bytes` are free."""
    if n_bytes > _NOT_WORTH_ASKING and n_bytes > (available := available_bytes()):
        raise SurrogateError(
            f"{task} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"but {available / 1e9:,.1f} GB is available. {remedy}"
        )
