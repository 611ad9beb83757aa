"""The heat lost by a cooling fin, on 3 cells and on 200. A fine run costs as much as 20 coarse."""

import warnings

import numpy as np
import pandas as pd
from scipy.linalg import solve_banded

import surrogate_hub as sh

BOUNDS = {"length_m": (0.02, 0.1), "cooling_1_m": (5, 30), "taper": (0, 0.9)}
CELLS, COSTS = {"coarse": 3, "fine": 200}, {"coarse": 1, "fine": 20}


def efficiency(length_m, cooling_1_m, taper, mesh):
    """Solve (A T')' = m² T by finite volumes, with T = 1 at the root. Return the mean of T."""
    cells = CELLS[mesh]
    faces = (1 - taper * np.arange(cells + 1) / cells) * np.r_[2, np.ones(cells - 1), 0]
    loss = (cooling_1_m * length_m / cells) ** 2
    bands = [-faces[:-1], faces[:-1] + faces[1:] + loss, -faces[1:]]
    return solve_banded((1, 1), bands, 2 * np.eye(cells)[0]).mean()


def simulate(runs):
    return pd.Series([efficiency(**run) for run in runs.to_dict("records")], name="efficiency")


first = sh.design(BOUNDS, 15)
runs = pd.concat([first.assign(mesh="coarse"), first[:5].assign(mesh="fine")], ignore_index=True)
test = sh.design(BOUNDS, 200, seed=1)
truth = simulate(test.assign(mesh="fine"))

alone = sh.fit(first[:5], simulate(runs[-5:]))
with warnings.catch_warnings(action="ignore"):  # So few runs leave much outside their range.
    print(f"RMSE from 5 fine runs: {sh.validate(alone, test, truth).rmse:.4f}")
model = sh.fit(runs, simulate(runs), fidelity={"mesh": COSTS})
print(f"RMSE with 15 coarse runs too: {sh.validate(model, test, truth).rmse:.4f}")

for _ in range(3):
    runs = pd.concat([runs, sh.suggest(model, BOUNDS, 6)], ignore_index=True)
    model = sh.fit(runs, simulate(runs), fidelity={"mesh": COSTS})
print("Coarse and fine runs in the end:", *runs.mesh.value_counts()[[*COSTS]])
print(f"RMSE after the suggested runs: {sh.validate(model, test, truth).rmse:.4f}")
print(model.summary())
