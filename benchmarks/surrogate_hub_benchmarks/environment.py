"""The hardware and the versions behind a measurement. No host name, user name or path."""

import platform
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil

from surrogate_hub.threads import usable_cores

_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


def environment(libraries: Iterable[str]) -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for module in ("surrogate-hub", "numpy", "scipy", *libraries):
        name = _DISTRIBUTIONS.get(module, module)
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            versions[name] = str(getattr(sys.modules.get(module), "__version__", "unknown"))
    memory = psutil.virtual_memory().total / 2**30
    hardware = f"{_processor()}, {usable_cores()} cores, {memory:.0f} GiB"
    return {"hardware": f"{hardware}, {platform.system()} {platform.machine()}", **versions}


def _processor() -> str:
    with suppress(OSError, IndexError):
        return re.findall(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text())[0]
    return platform.processor() or "unknown processor"
