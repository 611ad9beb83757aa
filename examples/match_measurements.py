"""Find a parachute's drag and its opening delay from timed drops, and run where that helps."""

import numpy as np
import pandas as pd

import surrogate_hub as sh

PRIORS = {"drag_per_m": (0.05, 1.0), "delay_s": (0, 0.6)}
TRUTH, ERROR_M = {"drag_per_m": 0.3, "delay_s": 0.25}, 0.03


def simulate(x):
    """The distance fallen: freely until the parachute opens, then under quadratic drag."""
    speed, g = np.sqrt(9.81 / x.drag_per_m), 9.81
    phase, start = g * (x.time_s - x.delay_s) / speed, g * x.delay_s / speed
    braked = np.log(np.cosh(phase) + start * np.sinh(phase)) / x.drag_per_m
    return (g * x.delay_s**2 / 2 + braked).rename("fall_m")


drops = pd.DataFrame({"time_s": [0.7, 0.9, 1.2, 1.6, 2.0, 2.5]})
scatter = ERROR_M * np.random.default_rng(1).standard_normal(len(drops))
drops["fall_m"] = simulate(drops.assign(**TRUTH)) + scatter

runs = sh.design(PRIORS | {"time_s": (0.6, 3)}, 20)
for _ in range(3):
    model = sh.fit(runs, simulate(runs), outliers=False)
    posterior = sh.infer(model, drops, ERROR_M, PRIORS)
    print(f"After {len(runs)} runs, the drag's std is {posterior.samples.drag_per_m.std():.4f}")
    runs = pd.concat([runs, sh.suggest(model, count=5, goal=posterior)], ignore_index=True)

print(f"\n{posterior}\n")
later = pd.DataFrame({"time_s": [2.8]})
print("Predicted at 2.8 s:", *np.round(posterior.predict(later).interval(), 2).ravel())
print("True at 2.8 s:", simulate(later.assign(**TRUTH)).round(2).item())
sh.plots.posterior(posterior).savefig("posterior.png")
