"""Finding the constraints that no values within the bounds can meet together."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.constraints import Constraint, Linear, as_matrix, linear
from surrogate_hub.space.marginals import Marginal, spread_of
from surrogate_hub.text import quote


def is_solvable(constraints: Sequence[Linear], marginals: Sequence[Marginal]) -> bool:
    """Say whether the linear programme has a solution, taking every input as continuous."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    if not constraints:
        return True
    matrix, bounds = as_matrix(constraints, len(marginals))
    # The solver's tolerances are absolute, so each input and each row is scaled.
    centres = np.array([each.at(np.array([0.5]))[0] for each in marginals])
    scales = np.array([spread_of(each) for each in marginals])
    scales = np.where(scales > 0, scales, np.abs(centres) + (centres == 0))
    sizes = np.abs(matrix * scales).max(axis=1)
    upper = (bounds - matrix @ centres) / sizes
    lower = np.where([each.relation == "==" for each in constraints], upper, -np.inf)
    ends = (np.transpose([each.support for each in marginals]) - centres) / scales
    rows = LinearConstraint(matrix * scales / sizes[:, None], lower, upper)
    return milp(np.zeros(len(marginals)), bounds=Bounds(*ends), constraints=rows).status != 2


def refuse(
    constraints: Sequence[Constraint],
    marginals: Sequence[Marginal],
    names: Sequence[str],
    has_room: Callable[[Sequence[Constraint]], bool],
) -> NoReturn:
    """Name a set of constraints that fails, but from which none can be left out."""
    is_proven = not is_solvable(linear(constraints), marginals)
    needed = [*(linear(constraints) if is_proven else constraints)]
    for each in [*needed]:
        rest = [other for other in needed if other is not each]
        if rest and not (is_solvable(linear(rest), marginals) if is_proven else has_room(rest)):
            needed = rest
    found = [each.text for each in linear(needed) if each.is_found]
    stated = [*dict.fromkeys(each.text for each in needed if each.text not in found)]
    involved = sorted({i for each in needed for i in each.inputs})
    bounds = "; ".join(f"{quote(names[i])} {marginals[i]}" for i in involved[:6])
    bounds += "; ..." * (len(involved) > 6)
    if found:
        also = f" and meet {' and '.join(stated)}" * bool(stated)
        raise SurrogateError(
            f"In every run {' and '.join(found)}, but no values within their bounds do{also}. "
            "Change the bounds or, to let the sum vary, pass mixture=False (--no-mixture)."
        )
    what = f"constraint{'s' * (len(stated) > 1)} {' and '.join(stated)}"
    if is_proven:
        verb = "contradict each other within" if len(stated) > 1 else "contradicts"
        raise SurrogateError(f"The {what} {verb} the bounds ({bounds}).")
    raise SurrogateError(
        f"No setting was found that meets the {what} within the bounds ({bounds}). If some do, "
        "narrow the bounds to them, or state what must hold exactly as text with ==."
    )
