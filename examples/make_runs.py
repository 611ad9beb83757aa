"""Write the manual's tables: runs of a cantilever beam, test runs, and designs to predict.

python examples/make_runs.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc

RANGES = {"length_m": (0.5, 2), "width_mm": (20, 60), "height_mm": (20, 80), "load_N": (50, 500)}
MODULUS_PA = {"steel": 210e9, "aluminium": 69e9, "titanium": 114e9}
DENSITY_KG_M3 = {"steel": 7850, "aluminium": 2700, "titanium": 4430}


def designs(count: int, rng: np.random.Generator) -> pd.DataFrame:
    unit = qmc.LatinHypercube(len(RANGES), rng=rng).random(count)
    table = pd.DataFrame(qmc.scale(unit, *np.transpose([*RANGES.values()])), columns=[*RANGES])
    return table.round(3).assign(material=rng.choice([*MODULUS_PA], count))


def simulate(beams: pd.DataFrame) -> pd.DataFrame:
    """Add the tip deflection and the first natural frequency, by Euler-Bernoulli theory."""
    width, height, length = beams.width_mm / 1e3, beams.height_mm / 1e3, beams.length_m
    stiffness = beams.material.map(MODULUS_PA) * width * height**3 / 12
    mass_per_metre = beams.material.map(DENSITY_KG_M3) * width * height
    return beams.assign(
        deflection_mm=1e3 * beams.load_N * length**3 / (3 * stiffness),
        frequency_Hz=1.8751**2 / (2 * np.pi * length**2) * np.sqrt(stiffness / mass_per_metre),
    )


if __name__ == "__main__":
    folder, rng = Path(*sys.argv[1:2]), np.random.default_rng(0)
    simulate(designs(150, rng)).to_csv(folder / "runs.csv", index=False)
    designs(3, rng).to_csv(folder / "new_designs.csv", index=False)
    simulate(designs(50, rng)).to_csv(folder / "test.csv", index=False)
