"""One output's scores in plain words, with what to do next."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from surrogate_hub.analysis.blind_spots import BlindSpots
from surrogate_hub.analysis.repeats import CONFIDENCE, LackOfFit
from surrogate_hub.text import significant

# An error of a tenth, and of about a third, of the output's own spread.
GOOD_R2, FAIR_R2 = 0.99, 0.9
_LEAST_SETTINGS = 10
_CHANCE = 0.01
FAR_OUTSIDE = 4.0  # As a standardised error.
GRADES = ("poor", "unknown", "fair", "good")  # The most pressing first.
_HEADLINES = {
    "good": "Good: it can stand in for the simulator within the range of the runs.",
    "fair": "Fair: use it for trends and screening, and confirm decisions with the simulator.",
    "poor": "Poor: do not rely on it.",
    "unknown": "Unknown: there is too little evidence to judge it.",
}


class Evidence(NamedTuple):
    """What is known of one output or field, in the user's units.

    Attributes:
        runs, settings: How many runs, and distinct settings, it was judged on.
        far_outside: How many of those runs lie far outside their interval.
        seen: How many of the judged runs were at settings of the training runs.
        noise_std: The root mean square of the noise that the model predicts at the judged runs.
        lack_of_fit: None unless replicates or the user vouch for the noise.
        is_deterministic: Whether settings were run again, with the same result.
        could_log: Whether the output is positive and skewed, and the fit was not offered the log.
        groups: How many of those settings err independently.
        misclassified: For a pass/fail output, the shares that it got wrong and of the rarer result.
        worst_columns: For a field, a sentence on them, and the least R² of a column that matters.
    """

    r2: float
    rmse: float
    coverage: float
    coverage_50: float
    runs: int
    settings: int
    seen: int
    is_deterministic: bool
    is_calibrated: bool
    groups: int
    blind_spots: BlindSpots
    far_outside: int = 0
    noise_std: float = 0.0
    lack_of_fit: LackOfFit | None = None
    could_log: bool = False
    misclassified: tuple[float, float] | None = None
    worst_columns: tuple[str, float] | None = None


class Verdict(NamedTuple):
    """How far one output's model can be trusted.

    Attributes:
        grade: "good", "fair", "poor" or "unknown".
        findings, advice: Sentences that say why, and what to do next.
    """

    grade: str
    findings: tuple[str, ...]
    advice: tuple[str, ...]

    @property
    def headline(self) -> str:
        """The grade as a sentence."""
        return _HEADLINES[self.grade]

    def __str__(self) -> str:
        return " ".join([self.headline, *self.findings, *self.advice])


def judge(evidence: Evidence) -> Verdict:
    """Grade by accuracy; intervals that are too narrow cost a good model its grade."""
    if np.isnan(evidence.r2):
        finding = f"The held-out runs all have one value, missed by {evidence.rmse:.3g}."
        return Verdict(
            "unknown", (finding,), ("Check that this column is a result that can vary.",)
        )
    if evidence.misclassified is None:
        accuracy, intervals = _accuracy(evidence), _intervals(evidence)
    else:
        accuracy, intervals = _classification(*evidence.misclassified), Verdict("good", (), ())
    blind, grade = evidence.blind_spots, accuracy.grade
    # What the held-out runs could not show adds to the error that they did.
    is_unproven = blind.unseen**2 > max(evidence.r2 - GOOD_R2, (1 - GOOD_R2) / 2)
    if grade == "good" and (intervals.grade == "poor" or is_unproven or blind.has_outliers):
        grade = "fair"
    findings = [*accuracy.findings, *intervals.findings, *blind.findings]
    advice = [*blind.advice, *accuracy.advice, *intervals.advice]
    if evidence.worst_columns is not None:
        findings.insert(1, evidence.worst_columns[0])
        if grade == "good" and evidence.worst_columns[1] < FAIR_R2:
            grade = "fair"
            advice.append("It is good as a whole, so check whether those columns matter to you.")
    if wild := evidence.far_outside:
        findings.append(
            f"{wild} of the runs {'lies' if wild == 1 else 'lie'} far outside the interval."
        )
        advice.append("Check the worst-predicted runs for a solver failure or a change of regime.")
    if evidence.settings < _LEAST_SETTINGS:
        grade = "unknown"
        advice = [f"Judge it on {_LEAST_SETTINGS} or more settings; it had {evidence.settings}."]
    elif evidence.seen:
        findings.append(f"{evidence.seen} of the test runs repeat a training setting.")
        if 2 * evidence.seen > evidence.runs:
            grade, advice = "unknown", ["Test it on settings that it was not fitted to."]
    return Verdict(grade, tuple(findings), tuple(advice or ["Use it as it is."]))


def _accuracy(evidence: Evidence) -> Verdict:
    r2, rmse = evidence.r2, evidence.rmse
    error, share = significant(rmse, 3), significant(100 * max(1 - r2, 0) ** 0.5, 2)
    findings = [f"Its typical error is {error}, or {share}% of the output's spread."]
    least_r2, split = r2, evidence.lack_of_fit
    if split is not None and (split.noise_share > 0.5 or _grade(*split[:2]) != _grade(r2, r2)):
        r2, least_r2 = split.r2, split.least_r2
        findings.append(
            f"About {split.noise_share:.0%} of the squared error is scatter between repeated runs, "
            "which no model can predict. The grade is for the average response, whose R² is about "
            f"{_rounded_down(r2)} and, with {CONFIDENCE:.0%} confidence, at least "
            f"{_rounded_down(least_r2)}."
        )
    if (grade := _grade(r2, least_r2)) == "good":
        return Verdict(grade, tuple(findings), ())
    if r2 >= GOOD_R2:
        advice = "It may be good, but noise hides that: judge it on more runs, or more repeats."
        return Verdict(grade, tuple(findings), (advice,))
    remedies = ["Add runs while the learning curve falls, or narrow the ranges of the inputs."]
    if evidence.could_log:
        remedies.insert(0, "Try the log scale (--log), since the output is positive and skewed.")
    if split is None and evidence.noise_std > 0.5**0.5 * rmse:
        remedies.append(
            "The model takes most of its error for noise"
            + (
                ", but repeated runs agree: look for a jump, or a detail finer than the runs."
                if evidence.is_deterministic
                else ". If the simulator is random, repeat ten or more runs to confirm that; if "
                "not, look for a missing input or a jump."
            )
        )
    return Verdict(grade, tuple(findings), tuple(remedies))


def _classification(wrong: float, rarer: float) -> Verdict:
    """Grade against always answering with the commoner result, which errs on all of the rarer."""
    grade = "good" if wrong <= 0.05 * rarer else "fair" if wrong <= 0.3 * rarer else "poor"
    finding = (
        f"It is right on {1 - wrong:.1%} of the held-out runs; the rarer result is {rarer:.0%}."
    )
    advice = "Add runs where the result is in doubt, or model the margin that decides it."
    return Verdict(grade, (finding,), (advice,) * (grade != "good"))


def _grade(r2: float, least_r2: float) -> str:
    return "good" if least_r2 >= GOOD_R2 else "fair" if r2 >= FAIR_R2 else "poor"


def _rounded_down(r2: float) -> str:
    return f"{np.floor(r2 * 1000) / 1000:.3f}"


def _intervals(evidence: Evidence) -> Verdict:
    """Call a coverage wrong only if it is off by enough to matter, and beyond chance."""

    def is_rarely_so_low(share: float, expected: float) -> bool:
        return bool(bdtr(round(share * evidence.groups), evidence.groups, expected) < _CHANCE)

    what = "runs" if evidence.worst_columns is None else "values"
    held = f"Its 95% intervals hold {evidence.coverage:.0%} of the held-out {what}"
    if evidence.coverage < 0.9 and is_rarely_so_low(evidence.coverage, 0.95):
        remedy = "Allow a wider margin than the intervals give"
        remedy += "." if evidence.is_calibrated else ", or calibrate them (--calibrate)."
        return Verdict("poor", (f"{held}, so they are too narrow.",), (remedy,))
    if evidence.coverage_50 > 0.7 and is_rarely_so_low(1 - evidence.coverage_50, 0.5):
        return Verdict("fair", (f"{held}, and for most {what} are wider than they need be.",), ())
    return Verdict("good", (f"{held}.",), ())
