"""The tables as LaTeX, each within the width of the text. Names and reasons stay text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from surrogate_hub.text import printable
from surrogate_hub_benchmarks.report.formats import PREFACE
from surrogate_hub_benchmarks.report.table import Best, Table
from surrogate_hub_benchmarks.report.tables import tables_of
from surrogate_hub_benchmarks.results import Results
from surrogate_hub_benchmarks.view import View

# Widths are in digits. A line of LaTeX's article class holds 81 at this font size.
_LINE, _GAP, _LONGEST_WORD, _LONGEST_LABEL = 80, 1.5, 14, 16
_GREEK = {
    unicodedata.lookup(
        f"GREEK {size} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"
    ): f"$\\{name}$"
    for size, names in (
        ("SMALL", "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi"),
        ("SMALL", "rho sigma tau upsilon phi chi psi omega"),
        ("CAPITAL", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"),
    )
    for name in names.split()
}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # Each has a meaning after \\.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
    | {"±": r"$\pm$", "×": r"$\times$", "÷": r"$\div$", "²": r"$^2$"}
    | _GREEK
)


def as_latex(results: Sequence[Results], view: View) -> str:
    parts = [f"% {PREFACE}\n% Needs \\usepackage{{booktabs,longtable}}."]
    parts += [
        _longtable(each.suite, table, widths, is_continued=number > 0)
        for each in results
        for table in tables_of(each, view)
        for number, widths in enumerate(_parts(table))
    ]
    return "\n\n".join(parts) + "\n"


def _text(text: str) -> str:
    """Escape it, and let a word that no column would hold break anywhere."""
    words = [
        r"\allowbreak{}".join(each.translate(_ESCAPES) for each in word)
        if len(word) > _LONGEST_WORD
        else word.translate(_ESCAPES)
        for word in _words(printable(text))
    ]
    return rf"\textbf{{{''.join(words)}}}" if isinstance(text, Best) else "".join(words)


def _words(text: str) -> list[str]:
    """Split where a line may break."""
    return re.split(r"(?<= )|(?<=[a-zA-Z]-)(?!\d)", text)


def _length(text: str) -> float:
    """Estimate a text's width, a little too high."""
    wide = sum(each.isupper() or each in "mw%&#@=+<>±×÷" for each in text)
    return (
        (1.25 if isinstance(text, Best) else 1.1) * len(text)
        + 0.7 * wide
        - 0.4 * sum(map(text.count, " .,[]il"))
    )


def _width(table: Table, column: int) -> float:
    """A number stays on one line. Headings and names wrap."""
    texts = [row[column] for row in table.rows]
    words = [word for text in (table.header[column], *texts) for word in _words(text)]
    least = max(_length(word.strip()[:_LONGEST_WORD]) for word in words)
    longest = max(map(_length, texts))
    return _GAP + max(least, min(longest, _LONGEST_LABEL) if column < table.labels else longest)


def _parts(table: Table) -> Iterator[dict[int, float]]:
    """Yield the columns' widths for each part of the table. Every part repeats the names."""
    widths = [_width(table, column) for column in range(len(table.header))]
    part = labels = {j: widths[j] for j in range(table.headings, table.labels)}
    for column in range(table.labels, len(widths)):
        if part != labels and sum(part.values()) + widths[column] > _LINE:
            yield part
            part = labels
        part = part | {column: widths[column]}
    yield part


def _longtable(suite: str, table: Table, widths: dict[int, float], is_continued: bool) -> str:
    def line(row: Sequence[str]) -> str:
        sides = {j: "right" if j < table.labels else "left" for j in widths}
        return (
            " & ".join(rf"\ragged{sides[j]} {_text(row[j])}" for j in widths) + r" \tabularnewline"
        )

    body = []
    for names, rows in groupby(table.rows, lambda row: row[: table.headings]):
        if heading := _text(", ".join(names)):
            span = rf"\multicolumn{{{len(widths)}}}{{l}}{{\rlap{{\textit{{{heading}}}}}}}"
            body += [r"\addlinespace", span + r" \\*"]
        body += map(line, rows)
    whole = max(sum(widths.values()), _LINE)
    columns = "".join(
        rf"p{{\dimexpr{int(1000 * width / whole) / 1000}\linewidth-2\tabcolsep\relax}}"
        for width in widths.values()
    )
    caption = f"{table.title} ({suite})" + (", continued." if is_continued else f". {table.note}")
    head = [r"\toprule", line(table.header), r"\midrule"]
    return "\n".join(
        [
            r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\LTcapwidth}{\linewidth}",
            rf"\begin{{longtable}}{{{columns}}}",
            *(rf"\caption{{{_text(caption)}}} \\", *head, r"\endfirsthead", *head, r"\endhead"),
            *(*body, r"\bottomrule", r"\end{longtable}", r"\endgroup"),
        ]
    )
