"""The tables of a report."""

import math
from collections.abc import Iterable
from typing import Any

from surrogate_hub_benchmarks.report.accuracy import accuracy_tables
from surrogate_hub_benchmarks.report.campaigns import campaign_tables
from surrogate_hub_benchmarks.report.studies import study_tables
from surrogate_hub_benchmarks.report.sweep import sweep_tables
from surrogate_hub_benchmarks.report.table import MISSING, Table, by, number, sizes
from surrogate_hub_benchmarks.report.tidy import campaigns, fits, geometric_mean, to_frame
from surrogate_hub_benchmarks.results import Results
from surrogate_hub_benchmarks.view import View

TITLE = "Benchmark results"
_TIMES = {
    "first_fit_s": ("first fit", "s", 1),
    "fit_s": ("warm fit", "s", 1),
    "predict_batch_s": ("5,000 points", "ms", 1e3),
    "predict_one_s": ("one point", "ms", 1e3),
}


def tables_of(results: Results, view: View) -> list[Table]:
    every, tried = to_frame(results), fits(results)
    timed = tried.query("status == 'ok' and timing != 'none'")
    tables = [
        *accuracy_tables(tried, view),
        *(speed(timed), _speed_ratios(timed, view.reference), _imports(timed)),
        *campaign_tables(campaigns(results), view.reference),
        *study_tables(results, view.reference),
        *(*sweep_tables(every), _failures(every), _conditions(every)),
    ]
    return [table for table in tables if table.rows]


def speed(timed: Any) -> Table:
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
    return Table("Time and memory", note, header, rows, 3, headings=2)


def _pairs(pool: Any, ours: str, theirs: str) -> Any:
    first, second = (pool[pool["method"] == method] for method in (ours, theirs))
    return first.merge(second, on=["problem", "seed"], suffixes=("", "_theirs"))


def _ratio(pairs: Any, name: str) -> Any:
    return pairs[f"{name}_theirs"] / pairs[name]


def _labels(pool: Any, kind: str) -> Iterable[str]:
    return pool.loc[pool["kind"] == kind, "method"].unique()


def _speed_ratios(timed: Any, reference: str | None) -> Table:
    rows = [
        [
            *(group, f"{size:,}", ours, theirs),
            *(number(geometric_mean(_ratio(pairs, name))) for name in _TIMES),
            f"{(pairs['log_likelihood'] - pairs['log_likelihood_theirs']).min():z.2f}".replace(
                "nan", MISSING
            ),
        ]
        for group, size, pool in by(timed[timed["timing"] == "full"], "group", "size")
        for ours in _labels(pool, "backend")
        for theirs in ([reference] if reference else _labels(pool, "baseline"))
        if ours != theirs and len(pairs := _pairs(pool, ours, theirs))
    ]
    note = (
        "The peer's time over the backend's, as a geometric mean over the cells that both "
        "finished: below 1 we lose. The last column is the backend's log likelihood less the "
        "peer's, in the problem's units, in the cell where that is lowest."
    )
    header = ["group", "size", "backend", "peer", *(name for name, *_ in _TIMES.values())]
    return Table(
        "Times faster than each peer", note, [*header, "log likelihood"], rows, 4, headings=2
    )


def _imports(timed: Any) -> Table:
    scipy = timed["scipy_import_s"].dropna().median()
    times = [(method, own["import_s"].median()) for method, own in by(timed, "method")]
    times += [] if math.isnan(scipy) else [("scipy.linalg and scipy.optimize", scipy)]
    rows = [[name, number(seconds), number(seconds / scipy)] for name, seconds in times]
    note = "Medians over fresh processes. A backend's is that of surrogate_hub and its own module."
    return Table("Import", note, ["method", "seconds", "÷ SciPy's"], rows, 1)


def _failures(every: Any) -> Table:
    rows = [
        [method, ", ".join(own["problem"].unique()), sizes(own), status, reason, str(len(own))]
        for method, status, reason, own in by(every, "method", "status", "reason")
        if status != "ok"
    ]
    header = ["method", "problems", "size", "status", "reason", "cells"]
    return Table(
        "Cells that did not finish", "They rank last, and count in no mean.", header, rows, 5
    )


def _conditions(every: Any) -> Table:
    ran = every[every["hardware"] != ""]
    rows = [
        [
            *(method, f"{kind} {name} {'' if options == '{}' else options}".strip()),
            *(", ".join(map(str, sorted(set(own[each])))) for each in ("threads", "seed")),
            *(version or "not recorded", versions),
        ]
        for method, kind, name, options, version, versions, own in by(
            ran, "method", "kind", "name", "options", "version", "versions"
        )
    ]
    note = f"Measured on: {'; '.join(ran['hardware'].unique())}."
    header = ["method", "what it is", "threads", "seeds", "its version", "libraries"]
    return Table("Hardware, versions and seeds", note, header, rows, 6, is_detail=True)
