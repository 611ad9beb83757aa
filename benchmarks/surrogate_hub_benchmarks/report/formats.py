"""The tables for a terminal, as Markdown and as LaTeX. Names and reasons stay text in each."""

import re
from collections.abc import Iterable, Sequence

from surrogate_hub.text import format_table, printable
from surrogate_hub_benchmarks.report.table import Table
from surrogate_hub_benchmarks.report.tables import TITLE, tables_of
from surrogate_hub_benchmarks.results import Results

PREFACE = "Written by surrogate-hub bench --report from the result files of these suites."
# Markup, what would start a list, and what would become a link by itself.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&#~$!@{}]|^[-+=](?!\d)|(?<=\d)[.)](?=\s)|:(?=//)|(?<=www)\.")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # Each has a meaning after \\.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
    | {"±": r"$\pm$", "×": r"$\times$", "÷": r"$\div$", "²": r"$^2$"}
)


def as_text(results: Results) -> str:
    tables = [table for table in tables_of(results) if not table.is_detail]
    return "\n\n".join(f"{t.title}\n{format_table(t.header, t.rows)}" for t in tables)


def as_markdown(results: Sequence[Results]) -> str:
    parts = [f"# {TITLE}", f"{PREFACE} Do not edit it."]
    for each in results:
        parts += [f"## {_markdown(each.suite)}", _markdown(each.description.strip())]
        parts += map(_markdown_table, tables_of(each))
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text.replace("\n", " ")))


def _markdown_table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = ["---"] * table.labels + ["--:"] * (len(table.header) - table.labels)
    header, *rows = (line(map(_markdown, row)) for row in (table.header, *table.rows))
    body = "\n".join([_markdown(table.note), "", header, line(rule), *rows])
    if table.is_detail:
        return f"<details><summary>{table.title}</summary>\n\n{body}\n\n</details>"
    return f"### {table.title}\n\n{body}"


def as_latex(results: Sequence[Results]) -> str:
    parts = [f"% {PREFACE}\n% Needs \\usepackage{{booktabs,longtable}}."]
    parts += [_latex_table(each.suite, table) for each in results for table in tables_of(each)]
    return "\n\n".join(parts) + "\n"


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def _latex_table(suite: str, table: Table) -> str:
    longest = [max(map(len, column)) for column in zip(*table.rows, strict=True)]
    columns = "".join(
        "r" if i >= table.labels else "l" if length < 40 else r"p{0.3\linewidth}"
        for i, length in enumerate(longest)
    )
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (table.header, *table.rows))
    caption = _latex(f"{table.title} ({suite}). {table.note}")
    head = [r"\toprule", header, r"\midrule"]
    return "\n".join(
        [
            rf"\begin{{longtable}}{{{columns}}}",
            *(rf"\caption{{{caption}}} \\", *head, r"\endfirsthead", *head, r"\endhead"),
            *(*rows, r"\bottomrule", r"\end{longtable}"),
        ]
    )
