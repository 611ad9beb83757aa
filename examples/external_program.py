"""Get the most from a slab of catalyst, with a solver that is a program and sometimes diverges.

On the command line, from this folder:

    surrogate-hub run slab.csv --bounds thickness_mm=4:16 --bounds wall_K=480:520 -n 24 \\
        --workers 2 --timeout 60 -y heat_W_m2 -y peak_K --goal maximize --limit peak_K=:520 \\
        --template reactor/slab.toml.in=slab.toml -- python reactor/solver.py slab.toml
"""

import sys
import warnings
from pathlib import Path

import numpy as np

import surrogate_hub as sh

REACTOR = Path(__file__).resolve().with_name("reactor")

solver = sh.Program(
    [sys.executable, REACTOR / "solver.py", "slab.toml"],
    templates={REACTOR / "slab.toml.in": "slab.toml"},
    outputs=["heat_W_m2", "peak_K"],
    timeout=60,
)
warnings.filterwarnings("ignore", "Run .* failed")  # They are listed below.
study = sh.loop(
    solver,
    {"thickness_mm": (4, 16), "wall_K": (480, 520)},
    24,
    "slab.csv",
    goal="maximize",
    limits={"peak_K": (None, 520)},
    workers=2,
)
print(study.summary())
for run in study.runs.query("failure != ''").itertuples():
    print(f"{run.folder}: {run.failure}")

# Integrating the equation once gives the heat from the peak's rise over the wall. The greatest rise
# that is stable, at the edge of runaway, is 1.1868 times 20 K.
most = 2 * np.sqrt(2 * 0.5 * 2e5 * 20 * np.e * (1 - np.exp(-1.1868)))
print(f"Found: {study.best.value:.0f} W/m². Theory allows {most:.0f} W/m².")
