"""How likely is a strut to yield? A design's runs cannot say, and runs chosen for it can."""

import warnings

from scipy.stats import gumbel_r, lognorm

import surrogate_hub as sh

INPUTS = {"load_kN": gumbel_r(100, 8), "bow_mm": lognorm(0.3, scale=2)}
YIELD_MPA = 355


def stress_mpa(load_kN, bow_mm):
    """The load magnifies an initial bow, without limit as it nears buckling at 330 kN."""
    return load_kN * (1 + 0.12 * bow_mm / (1 - load_kN / 330))


runs = sh.design(INPUTS, 30)
with warnings.catch_warnings(action="ignore"):  # The result says it too.
    guess = sh.reliability(sh.fit(runs, stress_mpa(**runs)), INPUTS, above=YIELD_MPA)
print(guess.answer(), *guess.notes, sep="\n")

aim = {"goal": "threshold", "threshold": YIELD_MPA, "precision": 0.05}
study = sh.loop(stress_mpa, INPUTS, 60, "strut.csv", **aim)
found = sh.reliability(study.model, INPUTS, above=YIELD_MPA)
print(f"\nAfter {len(study.runs)} chosen runs: {found.probability:.2e}\n{found}")
sh.plots.reliability(found).savefig("strut.png")
