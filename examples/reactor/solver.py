"""The steady temperature in a slab of catalyst with cooled faces, by finite differences.

    k T'' + q exp((T - 500 K) / 20 K) = 0

If the slab is too thick or its faces too warm, there is no solution: the reaction runs away.
This stands for your own solver, and knows nothing of Surrogate Hub.

    python solver.py INPUT.toml
"""

import math
import sys
import tomllib
from pathlib import Path

REFERENCE_K, RISE_PER_E_FOLD_K = 500, 20


def solve_tridiagonal(diagonal, right):
    """The Thomas algorithm, with ones beside the diagonal."""
    diagonal, x = [*diagonal], [*right]
    for i in range(1, len(x)):
        diagonal[i] -= 1 / diagonal[i - 1]
        x[i] -= x[i - 1] / diagonal[i - 1]
    x.append(0.0)
    for i in reversed(range(len(diagonal))):
        x[i] = (x[i] - x[i + 1]) / diagonal[i]
    return x[:-1]


def solve(strength, cells):
    """Solve u'' + strength exp(u) = 0 with u(0) = u(1) = 0, by Newton's method."""
    u = [0.0] * (cells + 1)
    for iteration in range(1, 51):
        source = [strength * math.exp(each) / cells**2 for each in u[1:-1]]
        residual = [u[i] - 2 * u[i + 1] + u[i + 2] + each for i, each in enumerate(source)]
        step = solve_tridiagonal([each - 2 for each in source], residual)
        u[1:-1] = [each - change for each, change in zip(u[1:-1], step, strict=True)]
        print(f"iteration {iteration}: largest change {max(map(abs, step)):.2e}")
        if max(map(abs, step)) < 1e-9:
            return u
        if max(step) > 1e-9:  # Where there is a solution, the iterates rise to it.
            break
    sys.exit("Error: the iteration diverged (thermal runaway)")


case = tomllib.loads(Path(sys.argv[1]).read_text())
thickness = case["thickness_mm"] / 1000
heating = case["heating_W_m3"] * math.exp((case["wall_K"] - REFERENCE_K) / RISE_PER_E_FOLD_K)
u = solve(heating * thickness**2 / (case["conductivity_W_mK"] * RISE_PER_E_FOLD_K), case["cells"])
mean_rate = (sum(map(math.exp, u)) - 1) / case["cells"]  # The trapezoidal rule.
print(f"heat_W_m2 = {heating * thickness * mean_rate:.8g}")
print(f"peak_K = {case['wall_K'] + RISE_PER_E_FOLD_K * max(u):.8g}")
