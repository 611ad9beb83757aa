"""Find the tin that takes the least metal and holds a litre: in batches, then with `sh.loop`."""

import numpy as np
import pandas as pd

import surrogate_hub as sh

BOUNDS = {"radius_cm": (2, 10), "height_cm": (4, 25)}
AIM = {"goal": "minimize", "output": "metal_cm2", "limits": {"volume_ml": (1000, None)}}


def tin(radius_cm, height_cm):
    return {
        "metal_cm2": 2 * np.pi * radius_cm * (radius_cm + height_cm),
        "volume_ml": np.pi * radius_cm**2 * height_cm,
    }


def submit(batch: pd.DataFrame) -> pd.DataFrame:
    """Stand in for a cluster's queue, which takes a table and adds the results."""
    return batch.assign(**tin(**batch))


runs = submit(sh.design(BOUNDS, 8))
while True:
    model = sh.fit(runs[[*BOUNDS]], runs[["metal_cm2", "volume_ml"]], backend="numpy")
    print(f"After {len(runs)} runs: {sh.best(model, BOUNDS, **AIM).value:.1f} cm² of metal")
    if len(runs) >= 24:
        break
    runs = pd.concat([runs, submit(sh.suggest(model, BOUNDS, 4, **AIM))], ignore_index=True)

# Where Python can call the simulator, one line does all that. It writes each result as it
# arrives, so running this again goes on from the file.
study = sh.loop(tin, BOUNDS, 20, "tins.csv", backend="numpy", **AIM)
print(f"The loop: {study.best.value:.1f} cm² of metal\n{study.best}")
print(f"Calculus gives {6 * np.pi * (500 / np.pi) ** (2 / 3):.1f} cm².")
