"""The tables of the cells whose methods chose their own runs."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from surrogate_hub_benchmarks.methods import fit_options
from surrogate_hub_benchmarks.report.table import Table, by, number

_TIMES = ("step_s", "total_s")


def campaign_tables(cells: Any) -> list[Table]:
    return [_outcomes(cells), _against_peers(cells)]


def _outcomes(cells: Any) -> Table:
    rows = [
        [
            *(problem, method, own["score"].iloc[0], number(own["n"].max(), 7), str(len(own))),
            *map(number, own["error"].quantile([0.5, 0.25, 0.75, 1])),
            *(number(own[name].dropna().median()) for name in _TIMES),
        ]
        for problem, _, method, own in by(cells, "problem", "size", "method")
    ]
    note = (
        "Errors over seeds, in the problem's units. Regret is the true value at the method's best "
        "run less the minimum; RMSE is that of its final model against the true mean. A step is "
        "the fit and the choice for one run. Times are medians over the timed seeds."
    )
    header = ["problem", "method", "error", "runs", "seeds", "median", "25%", "75%", "worst"]
    return Table("Choosing the runs", note, [*header, "step (s)", "in all (s)"], rows, 3)


def _against_peers(cells: Any) -> Table:
    rows = [
        [
            *(problem, ours, theirs, _gain(pairs, "error")),
            f"{(pairs['error'] < pairs['error_theirs']).sum()} of {len(pairs)}",
            *(_gain(pairs, name) for name in _TIMES),
        ]
        for problem, _, case in by(cells, "problem", "size")
        for ours, theirs, pairs in _pairs(case)
    ]
    note = (
        "A gain is the peer's median over the method's, on the seeds that both finished (and "
        "timed): below 1 we lose. The peers are the baselines, and the Latin hypercubes that are "
        "fitted in the same way as the method."
    )
    header = ["problem", "method", "peer", "error gain", "seeds won", "step gain", "time gain"]
    return Table("Chosen runs against each peer", note, header, rows, 3)


def _pairs(case: Any) -> Iterator[tuple[str, str, Any]]:
    for ours, own in by(case[case["kind"] == "backend"], "method"):
        for theirs, other in by(case, "method"):
            pairs = own.merge(other, on="seed", suffixes=("", "_theirs"))
            if len(pairs) and _is_peer(other.iloc[0], own.iloc[0]):
                yield ours, theirs, pairs


def _is_peer(other: Any, own: Any) -> bool:
    theirs, ours = (json.loads(each["options"]) for each in (other, own))
    is_alike = other["name"] == own["name"] and fit_options(theirs) == fit_options(ours)
    is_rival = other["kind"] == "baseline" or ("hypercube" in theirs and is_alike)
    return is_rival and "hypercube" not in ours


def _gain(pairs: Any, name: str) -> str:
    ours, theirs = pairs[[name, f"{name}_theirs"]].dropna().median()
    with np.errstate(divide="ignore", invalid="ignore"):
        return number(np.divide(theirs, ours))
