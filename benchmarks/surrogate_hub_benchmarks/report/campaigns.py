"""The tables of the cells whose methods chose their own runs."""

import json
from collections.abc import Iterator
from typing import Any

from surrogate_hub_benchmarks.methods import fit_options
from surrogate_hub_benchmarks.report.paired import INTERVALS, gain, mean_ranks, paired_mean
from surrogate_hub_benchmarks.report.table import MISSING, Table, by, number, with_best
from surrogate_hub_benchmarks.report.tidy import geometric_mean

_TIMES = ("step_s", "total_s")


def campaign_tables(tried: Any, reference: str | None) -> list[Table]:
    return [_outcomes(tried), against_peers(tried, reference)]


def _outcomes(tried: Any) -> Table:
    rows = []
    for problem, _, case in by(tried, "problem", "size"):
        ranks = mean_ranks(case, "error")
        methods = dict(by(case[case["status"] == "ok"], "method"))
        medians = [own["error"].median() for own in methods.values()]
        rows += [
            [
                *(problem, method, own["score"].iloc[0], f"{own['n'].max():,.0f}", str(len(own))),
                *(median, *map(number, own["error"].quantile([0.25, 0.75, 1]))),
                f"{ranks[method]:.2f}".replace("nan", MISSING),
                *(number(own[name].dropna().median()) for name in _TIMES),
            ]
            for (method, own), median in zip(
                methods.items(), with_best(list(map(number, medians)), medians), strict=True
            )
        ]
    note = (
        "Errors over seeds, in the problem's units. Regret is the true value at the method's best "
        "run less the minimum; RMSE is that of its final model against the true mean. A step is "
        "the fit and the choice for one run. Times are medians over the timed seeds."
    )
    header = ["problem", "method", "error", "runs", "seeds", "median", "25%", "75%", "worst"]
    header += ["mean rank", "step (s)", "in all (s)"]
    return Table("Choosing the runs", note, header, rows, 3, headings=1)


def against_peers(tried: Any, reference: str | None) -> Table:
    rows = [
        [
            *(problem, ours, theirs, *_errors(pairs)),
            f"{(pairs['error'] < pairs['theirs']).sum()} of {len(pairs)}",
            number(geometric_mean(pairs["step_s_theirs"] / pairs["step_s"])),
        ]
        for problem, _, case in by(tried[tried["status"] == "ok"], "problem", "size")
        for ours, theirs, pairs in _pairs(case, reference)
    ]
    note = (
        "A gain is the peer's figure over the method's, as a geometric mean over the seeds that "
        "both finished (and timed). Regrets come too near zero for a ratio, so the regret saved "
        f"is the mean of the peer's less the method's. {INTERVALS} A Latin hypercube is fitted "
        "in the same way as the method."
    )
    header = ["problem", "method", "peer", "RMSE gain", "regret saved", "seeds won", "step gain"]
    return Table("Chosen runs against each peer", note, header, rows, 3, headings=1)


def _errors(pairs: Any) -> tuple[str, str]:
    if pairs["task"].iloc[0] == "learn":
        return str(gain(pairs, "error")), MISSING
    return MISSING, str(paired_mean(pairs, pairs["theirs"] - pairs["error"]))


def _pairs(case: Any, reference: str | None) -> Iterator[tuple[str, str, Any]]:
    for ours, own in by(case, "method"):
        for theirs, other in by(case, "method"):
            pairs = own.merge(other, on="seed", suffixes=("", "_theirs"))
            is_wanted = theirs == reference if reference else _is_peer(other.iloc[0], own.iloc[0])
            if len(pairs) and is_wanted and ours != theirs:
                yield ours, theirs, pairs.rename(columns={"error_theirs": "theirs"})


def _is_peer(other: Any, own: Any) -> bool:
    theirs, ours = (json.loads(each["options"]) for each in (other, own))
    is_alike = other["name"] == own["name"] and fit_options(theirs) == fit_options(ours)
    is_rival = other["kind"] == "baseline" or ("hypercube" in theirs and is_alike)
    return own["kind"] == "backend" and is_rival and "hypercube" not in ours
