"""Find the tin that takes the least metal and holds a litre, in batches of four runs."""

import numpy as np
import pandas as pd

import surrogate_hub as sh

BOUNDS = {"radius_cm": (2, 10), "height_cm": (4, 25)}
AIM = {"goal": "minimize", "output": "metal_cm2", "limits": {"volume_ml": (1000, None)}}


def simulate(tins: pd.DataFrame) -> pd.DataFrame:
    """In real use this is a queue: write the table, run its rows, and append their results."""
    radius, height = tins.radius_cm, tins.height_cm
    return tins.assign(
        metal_cm2=2 * np.pi * radius * (radius + height), volume_ml=np.pi * radius**2 * height
    )


runs = simulate(sh.design(BOUNDS, 8))
while True:
    model = sh.fit(runs[[*BOUNDS]], runs[["metal_cm2", "volume_ml"]], backend="numpy")
    best = sh.best(model, BOUNDS, **AIM)
    print(f"After {len(runs)} runs: {best.value:.1f} cm² of metal")
    if len(runs) >= 24:
        break
    batch = sh.suggest(model, BOUNDS, 4, **AIM)
    runs = pd.concat([runs, simulate(batch)], ignore_index=True)

runs.to_csv("tins.csv", index=False)
print(best)
print(f"Calculus gives {6 * np.pi * (500 / np.pi) ** (2 / 3):.1f} cm².")
