"""A process's peak memory. As a program, `FILE ARGUMENT...` runs a command and writes its peak."""

import re
import resource
import sys
from pathlib import Path


def peak_mb() -> float:
    if sys.platform == "linux":  # There getrusage would also count the parent's peak.
        status = Path("/proc/self/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    from surrogate_hub.cli import main

    try:
        main(sys.argv[2:], prog_name="surrogate-hub")
    finally:
        Path(sys.argv[1]).write_text(str(peak_mb()))
