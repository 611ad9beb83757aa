"""What held-out scores cannot show, in words: the runs left out, and what was never run."""

from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, root_mean_square
from surrogate_hub.model.model import Model
from surrogate_hub.text import listing, row_listing

_POINTS = 256
# Of the output's spread: the unseen error that is worth naming.
_NOTABLE = 0.03


class BlindSpots(NamedTuple):
    """Sentences for the verdict.

    Attributes:
        unseen: The error to expect beyond the held-out runs', over the output's spread.
        has_outliers: Whether a run that may be real was set aside.
    """

    findings: list[str]
    advice: list[str]
    unseen: float
    has_outliers: bool


def blind_spots(model: Model, judged: FloatArray, rows: np.ndarray) -> BlindSpots:
    """Take a model of one output, the rows that it was judged at, and its runs' numbers."""
    findings, advice, unseen = _unrun(model, judged)
    codes, (outliers,) = model.runs.codes[:, 0], model.emulator.outliers()
    for code in np.unique(codes[~np.isnan(codes)]):
        which = row_listing(rows[codes == code].tolist())
        findings.append(f"The value {code:g} in {which} was taken for a failure code.")
    if len(outliers):
        which = row_listing(rows[outliers].tolist())
        findings.append(
            f"No other run bears out {which}, left out of the fit and the scores. That may be a "
            "real, narrow feature, so the intervals nearby stay wide."
        )
        advice.append(
            f"Check {which}, and make a run close beside {'each' if outliers[1:].size else 'it'}."
        )
    return BlindSpots(findings, advice, unseen, bool(len(outliers)))


def _unrun(model: Model, judged: FloatArray) -> tuple[list[str], list[str], float]:
    runs = model.runs.pooled
    layout = model.recipe.layout(runs.take(~np.isnan(runs.y[:, 0])))
    if not layout.coarse_inputs and not layout.holes:
        return [], [], 0.0
    new = layout.new_points(_POINTS, between_levels=True)
    spread = root_mean_square((mean := model.emulator.mean(new)[:, 0]) - mean.mean())
    terms = model.emulator.unresolved(layout, np.vstack([new, judged]))[..., 0]
    squares = (terms / (spread + np.finfo(float).tiny)).clip(-10, 10) ** 2
    variances = np.maximum(squares[:, :_POINTS].mean(axis=1) - squares[:, _POINTS:].mean(axis=1), 0)

    kinds = [("two" if len(layout.levels[j]) == 2 else "few", [j]) for j in layout.coarse_inputs]
    kinds += [(each.kind, layout.owners[each.columns].tolist()) for each in layout.holes]
    findings, advice, unseen = [], [], 0.0
    for kind, (finding, remedy) in _WORDS.items():
        own = [i for i, (other, _) in enumerate(kinds) if other == kind]
        # Nobody can ask for a mixture off its plane, so that costs the model nothing.
        total = 0.0 if kind == "relation" else variances[own].sum()
        if own and (kind == "relation" or total > _NOTABLE**2):
            named = [i for i in own if variances[i] >= 0.02 * total]
            names = listing(
                [model.inputs[j] for j in sorted({j for i in named for j in kinds[i][1]})]
            )
            findings.append(finding.format(names))
            advice += [remedy] if remedy else []
        unseen += total
    return findings, advice, float(unseen**0.5)


_WORDS = {
    "two": (
        "With only two levels of {}, no run can show curvature between them.",
        "Add runs at levels in between or, if such an input is a switch, name it as a category.",
    ),
    "few": (
        "The few levels of {} leave the response between them in doubt.",
        "Add runs midway between the levels.",
    ),
    "one at a time": (
        "The runs vary {} one at a time, so none can show how they interact.",
        "Add runs that move several inputs at once, as `design --extend` does.",
    ),
    "region": (
        "Some combinations of {} were never run; predictions there are marked as extrapolating.",
        "If you will ask about those combinations, add runs there, as `design --extend` does.",
    ),
    "relation": (
        "Every run keeps a fixed relation among {}, and the model holds only where that does.",
        "",
    ),
}
