"""A short page: each suite's first backend against its peers, and the times at full size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from surrogate_hub_benchmarks.report import accuracy
from surrogate_hub_benchmarks.report.campaigns import against_peers
from surrogate_hub_benchmarks.report.formats import PREFACE, markdown_table, markdown_text
from surrogate_hub_benchmarks.report.paired import FEWEST_SEEDS
from surrogate_hub_benchmarks.report.studies import study_tables
from surrogate_hub_benchmarks.report.table import MISSING, Table, by, number, sizes
from surrogate_hub_benchmarks.report.tables import TITLE, speed
from surrogate_hub_benchmarks.report.tidy import campaigns, fits, geometric_mean, to_frame
from surrogate_hub_benchmarks.results import Results
from surrogate_hub_benchmarks.view import View

_WORST_SHOWN = 3


def as_summary(results: Sequence[Results], view: View) -> str:
    legend = (
        f"{accuracy.gain_note(view.reference)} CRPS is divided by the standard deviation of the "
        "training outputs. The gap is the mean distance of the 95% intervals' coverage from 95%, "
        "in points, and the peer's is the smallest of any peer. Regret saved is the peer's less "
        "the method's. The full report has every method, problem and score."
    )
    parts = [f"# {TITLE}", f"{PREFACE} Do not edit it.", markdown_text(legend)]
    for each in results:
        tried = fits(each)
        cells = tried[tried["status"] == "ok"]
        is_timed = cells["timing"] != "none"
        is_for_time = is_timed.all() and cells["seed"].nunique() < FEWEST_SEEDS
        tables = [
            _headlines(_leading(tried[:0] if is_for_time else tried, view), view),
            accuracy.against_published(cells),
            _times(cells[is_timed]),
            against_peers(_leading(campaigns(each), view), view.reference),
            *study_tables(each, view.reference, only_pooled=True),
        ]
        parts += [f"## {markdown_text(each.suite)}", markdown_text(each.description.strip())]
        parts += [markdown_table(_without_empty_columns(table)) for table in tables if table.rows]
        parts.append(markdown_text(" ".join(_remarks(each, cells, view))))
    return "\n\n".join(filter(None, parts)) + "\n"


def _leading(cells: Any, view: View) -> Any:
    """Keep each problem's first backend, and what it may be compared with."""
    is_rival = (cells["kind"] == "baseline") | (cells["method"] == view.reference)
    is_rival |= cells["options"].str.contains('"hypercube"')
    first = cells["method"].mask(is_rival).groupby(cells["problem"]).transform("first")
    return cells[is_rival | (cells["method"] == first)]


def _headlines(tried: Any, view: View) -> Table:
    rows = []
    for group, pool in accuracy.pools(tried):
        found = accuracy.pooled_scores(pool, view.reference)
        peers = set(pool.loc[pool["kind"] == "baseline", "method"]) & found.keys()
        gaps = [found[peer]["gap"] for peer in peers if not math.isnan(found[peer]["gap"])]
        rows += [
            [
                *(group, sizes(pool), method),
                *(accuracy.shown(c, own[c]) for c in ("crps_gain", "lowest_coverage", "gap")),
                accuracy.shown("gap", min(gaps, default=math.nan)),
            ]
            for method, own in found.items()
            if method not in (*peers, view.reference) and not math.isnan(own["crps_gain"].value)
        ]
    header = ["group", "size", "method", "CRPS gain", "lowest coverage", "gap", "peer's gap"]
    return Table("", "", header, rows, 3)


def _times(timed: Any) -> Table:
    """Keep the largest size of each problem."""
    timed = timed[timed["size"] == timed.groupby("problem")["size"].transform("max")]
    table, kept = speed(timed), (0, 1, 2, 4, 5, 6, 9)
    errors = [own["crps"] for *_, own in by(timed, "group", "size", "method")]
    rows = [
        [*(row[j] for j in kept), number(geometric_mean(crps))]
        for row, crps in zip(table.rows, errors, strict=True)
    ]
    header = [*(table.header[j] for j in kept), "CRPS"]
    return replace(table, header=header, rows=rows)


def _without_empty_columns(table: Table) -> Table:
    kept = [j for j in range(len(table.header)) if any(row[j] != MISSING for row in table.rows)]
    header, *rows = ([row[j] for j in kept] for row in (table.header, *table.rows))
    return replace(table, header=header, rows=rows)


def _remarks(results: Results, cells: Any, view: View) -> Iterator[str]:
    lost, count = accuracy.losses(leading := _leading(cells, view), view.reference)
    worst = "; ".join(
        f"{loss.problem} at {loss.size:,} runs, to {loss.reference} (gain {loss.gain})"
        for loss in lost[:_WORST_SHOWN]
    )
    if count:
        ours = leading.loc[(leading["kind"] == "backend") & (leading["method"] != view.reference)]
        names, most = ", ".join(ours["method"].unique()), f", most on {worst}" * bool(lost)
        yield f"{names} loses {len(lost)} of {count} cases{most}."
    every = to_frame(results)
    for method, own in by(every[every["status"] != "ok"], "method"):
        yield f"{method} did not finish {len(own)} of {(every['method'] == method).sum()} cells."
    if len(old := every.loc[every["version"] == "", "method"].unique()):
        yield f"Measured with an earlier release: {'; '.join(old)}."
