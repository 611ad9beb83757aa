"""The tables for a terminal and as Markdown. Names and reasons stay text in each."""

import re
from collections.abc import Iterable, Sequence

from surrogate_hub.text import format_table, printable
from surrogate_hub_benchmarks.report.table import Best, Table
from surrogate_hub_benchmarks.report.tables import TITLE, tables_of
from surrogate_hub_benchmarks.results import Results
from surrogate_hub_benchmarks.view import View

PREFACE = "Written by surrogate-hub bench from the result files of these suites."
# Markup, what would start a list, and what would become a link by itself.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&#~$!@{}]|^[-+=](?!\d)|(?<=\d)[.)](?=\s)|:(?=//)|(?<=www)\.")


def as_text(results: Results, view: View) -> str:
    tables = [table for table in tables_of(results, view) if not table.is_detail]
    return "\n\n".join(f"{t.title}\n{format_table(t.header, t.rows)}" for t in tables)


def as_markdown(results: Sequence[Results], view: View) -> str:
    parts = [f"# {TITLE}", f"{PREFACE} Do not edit it."]
    for each in results:
        parts += [f"## {markdown_text(each.suite)}", markdown_text(each.description.strip())]
        parts += map(_titled, tables_of(each, view))
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown_text(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", printable(text.replace("\n", " ")))
    return f"**{escaped}**" if isinstance(text, Best) else escaped


def markdown_table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = ["---"] * table.labels + ["--:"] * (len(table.header) - table.labels)
    header, *rows = (line(map(markdown_text, row)) for row in (table.header, *table.rows))
    return "\n".join([header, line(rule), *rows])


def _titled(table: Table) -> str:
    body = f"{markdown_text(table.note)}\n\n{markdown_table(table)}"
    if table.is_detail:
        return f"<details><summary>{table.title}</summary>\n\n{body}\n\n</details>"
    return f"### {table.title}\n\n{body}"
