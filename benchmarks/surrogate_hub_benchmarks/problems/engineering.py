"""Engineering test functions from UQTestFuns, sampled from their own input distributions."""

from functools import partial

import numpy as np

from surrogate_hub_benchmarks.problems.problem import Problem, Split, simulated

_FUNCTIONS = {
    "borehole": "Borehole",
    "piston": "Piston",
    "wing-weight": "WingWeight",
    "otl-circuit": "OTLCircuit",
    "ishigami": "Ishigami",
    "damped-oscillator": "DampedOscillator",
    "robot-arm": "RobotArm",
}


def _draw(name: str, size: int, seed: int) -> Split:
    import uqtestfuns

    function = getattr(uqtestfuns, name)()
    marginals = function.prob_input.marginals
    unit = simulated(lambda u, _: u, len(marginals))(size, seed)
    x, x_test = (
        np.column_stack([each.icdf(column) for each, column in zip(marginals, u.T, strict=True)])
        for u in (unit.x, unit.x_test)
    )
    return Split(x, function(x), x_test, function(x_test))


PROBLEMS = tuple(
    Problem(name, f"{source} of UQTestFuns", 200, partial(_draw, source), requires=("uqtestfuns",))
    for name, source in _FUNCTIONS.items()
)
