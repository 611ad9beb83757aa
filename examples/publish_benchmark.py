"""Measure two kernels beside scikit-learn, and write the tables as Markdown, LaTeX and CSV.

Needs the `benchmarks` extra. Run it again, and it reuses what it has measured.
"""

import subprocess
import sys
from pathlib import Path

SUITE = """
description = "Does a rough kernel pay where the response jumps?"
problems = ["sine", "jump"]
methods = ["smooth", "rough", "scikit-learn"]
sizes = [100]
seeds = 1  # With five or more, each gain gets an interval.
timing = "first"

[method]
smooth = { backend = "numpy", kernel = "rbf" }
rough = { backend = "numpy", kernel = "matern12" }
"""

Path("kernels.toml").write_text(SUITE)
command = "bench kernels.toml --report kernels.md --report kernels.tex --report kernels.csv"
command += " --reference smooth --column crps --column rank --column crps_gain"
subprocess.run([sys.executable, "-m", "surrogate_hub", *command.split()], check=True)
