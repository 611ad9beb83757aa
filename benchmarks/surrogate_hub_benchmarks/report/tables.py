"""The tables of a report."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from surrogate_hub_benchmarks.report.campaigns import campaign_tables
from surrogate_hub_benchmarks.report.peers import CASE, against_best_peer
from surrogate_hub_benchmarks.report.sweep import sweep_tables
from surrogate_hub_benchmarks.report.table import Table, by, number
from surrogate_hub_benchmarks.report.tidy import (
    finished,
    finished_campaigns,
    geometric_mean,
    to_frame,
)
from surrogate_hub_benchmarks.results import Results

TITLE = "Benchmark results"
_SCORES = {
    "crps": "CRPS",
    "rmse": "RMSE",
    "r2": "R²",
    "nlpd": "NLPD",
    "coverage_50": "50%",
    "coverage_90": "90%",
    "coverage": "95%",
    "interval_score": "interval score",
    "calibration_error": "calibration error",
    "fit_s": "fit (s)",
}
_TIMES = {
    "first_fit_s": ("first fit", "s", 1),
    "fit_s": ("warm fit", "s", 1),
    "predict_batch_s": ("5,000 points", "ms", 1e3),
    "predict_one_s": ("one point", "ms", 1e3),
}


def tables_of(results: Results) -> list[Table]:
    every, cells = to_frame(results), finished(results)
    cases, timed = against_best_peer(cells), cells[cells["timing"] != "none"]
    tables = [
        *(_summary(cases), _losses(cases), _speed(timed), _speed_ratios(timed), _imports(timed)),
        *campaign_tables(finished_campaigns(results)),
        *sweep_tables(every),
        *(_failures(every), _scores(cells, cases), _conditions(every)),
    ]
    return [table for table in tables if table.rows]


def _with_spread(values: Any, digits: int = 3) -> str:
    mean = number(values.mean(), digits)
    has_spread = len(values) > 1 and values.abs().max() < math.inf
    return f"{mean} ± {number(values.std(), 2)}" if has_spread else mean


def _sizes(frame: Any) -> str:
    sizes = sorted(set(frame["size"]))
    return f"{sizes[0]:,}" if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,}"


def _pools(cases: Any) -> Iterator[tuple[str, Any]]:
    for group, part in by(cases, "group"):
        if part.groupby("problem")["size"].nunique().max() > 1:
            yield from ((group, one_size) for _, one_size in by(part, "size"))
        yield group, part
    if cases["group"].nunique() > 1:
        yield "All groups", cases


def _summary(cases: Any) -> Table:
    rows = [
        [
            *(group, _sizes(pool), method, str(len(own))),
            *(number(geometric_mean(own[f"{s}_ratio"].astype(float))) for s in ("crps", "rmse")),
            f"{100 * (own['coverage'] - 0.95).abs().mean():.1f}",
            f"{100 * (own['coverage_50'] - 0.5).abs().mean():.1f}",
            f"{100 * own['coverage'].min():.1f}",
        ]
        for group, pool in _pools(cases)
        for method, own in by(pool, "method")
    ]
    note = (
        "A gain is the error of the best peer (the best baseline on that problem and size) over "
        "the method's, as a geometric mean over cases: above 1 is better than every peer. A gap "
        "is the mean distance of coverage from nominal, in points."
    )
    header = ["group", "size", "method", "cases", "CRPS gain", "RMSE gain", "95% gap", "50% gap"]
    return Table("Accuracy and calibration", note, [*header, "lowest 95% coverage"], rows, 3)


def _losses(cases: Any) -> Table:
    ours = cases[(cases["kind"] == "backend") & cases["crps_ratio"].notna()]
    rows = [
        [
            *(case.method, case.problem, f"{case.size:,}", case.peer, _verdict(case)),
            *(number(case.crps), number(case.peer_crps), number(case.crps_ratio)),
        ]
        for _, own in by(ours[ours["loses"].astype(bool)], "method")
        for case in own.sort_values("crps_ratio").itertuples()
    ]
    note = (
        f"In {len(rows)} of {len(ours)} comparisons a backend's mean CRPS is over 1% above the "
        "best peer's. Noise is two standard errors of the paired difference over seeds."
    )
    header = ["backend", "problem", "size", "best peer", "worse by", "CRPS", "peer's", "gain"]
    none = [["none", *[""] * 7]] if len(ours) else []
    return Table("Where our backends lose", note, header, rows or none, 5)


def _verdict(case: Any) -> str:
    if math.isnan(case.error):
        return "unknown: one seed"
    if case.crps - case.peer_crps <= 2 * case.error:
        return "less than noise"
    return "more than noise" + (", over 10%" if case.crps > 1.1 * case.peer_crps else "")


def _speed(timed: Any) -> Table:
    rows = []
    for group, size, pool in by(timed, "group", "size"):
        for method, own in by(pool, "method"):
            times = [geometric_mean(own[name]) * unit for name, (*_, unit) in _TIMES.items()]
            relative = geometric_mean(_ratio(_pairs(pool, pool["method"].iloc[0], method), "fit_s"))
            memory = [own["fit_mb"].max(), own["peak_mb"].max()]
            rows.append([group, f"{size:,}", method, *map(number, [*times, relative, *memory])])
    note = (
        "Geometric means over problems and seeds. The first fit includes warm-up and compilation; "
        "one that was not repeated stands in for the warm fit. Memory is the most in any cell: "
        "what the first fit added, and the peak of the whole process."
    )
    header = ["group", "size", "method", *(f"{name} ({unit})" for name, unit, _ in _TIMES.values())]
    header += ["fit ÷ first method's", "fit (MB)", "peak (MB)"]
    return Table("Time and memory", note, header, rows, 3)


def _pairs(pool: Any, ours: str, theirs: str) -> Any:
    first, second = (pool[pool["method"] == method] for method in (ours, theirs))
    return first.merge(second, on=["problem", "seed"], suffixes=("", "_theirs"))


def _ratio(pairs: Any, name: str) -> Any:
    return pairs[f"{name}_theirs"] / pairs[name]


def _labels(pool: Any, kind: str) -> Iterable[str]:
    return pool.loc[pool["kind"] == kind, "method"].unique()


def _speed_ratios(timed: Any) -> Table:
    rows = [
        [
            *(group, f"{size:,}", ours, theirs),
            *(number(geometric_mean(_ratio(pairs, name))) for name in _TIMES),
            number(round((pairs["log_likelihood"] - pairs["log_likelihood_theirs"]).min(), 2)),
        ]
        for group, size, pool in by(timed[timed["timing"] == "full"], "group", "size")
        for ours in _labels(pool, "backend")
        for theirs in _labels(pool, "baseline")
        if len(pairs := _pairs(pool, ours, theirs))
    ]
    note = (
        "The peer's time over the backend's, as a geometric mean over the cells that both "
        "finished: below 1 we lose. The last column is the backend's log likelihood less the "
        "peer's, in the problem's units, in the cell where that is lowest."
    )
    header = ["group", "size", "backend", "peer", *(name for name, *_ in _TIMES.values())]
    return Table("Times faster than each peer", note, [*header, "log likelihood"], rows, 4)


def _imports(timed: Any) -> Table:
    scipy = timed["scipy_import_s"].dropna().median()
    times = [(method, own["import_s"].median()) for method, own in by(timed, "method")]
    times += [] if math.isnan(scipy) else [("scipy.linalg and scipy.optimize", scipy)]
    rows = [[name, number(seconds), number(seconds / scipy)] for name, seconds in times]
    note = "Medians over fresh processes. A backend's is that of surrogate_hub and its own module."
    return Table("Import", note, ["method", "seconds", "÷ SciPy's"], rows, 1)


def _failures(every: Any) -> Table:
    rows = [
        [method, ", ".join(own["problem"].unique()), _sizes(own), status, reason, str(len(own))]
        for method, status, reason, own in by(every, "method", "status", "reason")
        if status != "ok"
    ]
    header = ["method", "problems", "size", "status", "reason", "cells"]
    return Table("Cells that did not finish", "They count in no other table.", header, rows, 5)


def _scores(cells: Any, cases: Any) -> Table:
    gains = cases.set_index([*CASE, "method"])["crps_ratio"].astype(float).to_dict()
    rows = [
        [
            *(problem, method, number(own["n"].max(), 7), str(len(own))),
            number(gains[group, problem, size, method]),
            *(_with_spread(own[name], 5 if name == "r2" else 3) for name in _SCORES),
        ]
        for group, problem, size, method, own in by(cells, *CASE, "method")
    ]
    note = (
        "Mean ± standard deviation over seeds. CRPS, RMSE and the interval score are divided by "
        "the standard deviation of the training outputs; the percentages head coverages."
    )
    if (cells["timing"] == "none").any():
        note += " Cells may have run side by side, so the fit times are only a guide."
    header = ["problem", "method", "n", "seeds", "CRPS gain", *_SCORES.values()]
    return Table("Every score", note, header, rows, 2, is_detail=True)


def _conditions(every: Any) -> Table:
    ran = every[every["hardware"] != ""]
    rows = [
        [
            *(method, f"{kind} {name} {'' if options == '{}' else options}".strip()),
            *(", ".join(map(str, sorted(set(own[each])))) for each in ("threads", "seed")),
            versions,
        ]
        for method, kind, name, options, versions, own in by(
            ran, "method", "kind", "name", "options", "versions"
        )
    ]
    note = f"Measured on: {'; '.join(ran['hardware'].unique())}."
    header = ["method", "what it is", "threads", "seeds", "versions"]
    return Table("Hardware, versions and seeds", note, header, rows, 5, is_detail=True)
