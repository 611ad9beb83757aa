"""The whole report as one page that loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from surrogate_hub_benchmarks.report.formats import PREFACE
from surrogate_hub_benchmarks.report.plots import figures_of
from surrogate_hub_benchmarks.report.table import Best
from surrogate_hub_benchmarks.report.tables import TITLE, tables_of
from surrogate_hub_benchmarks.results import Results
from surrogate_hub_benchmarks.view import View


def as_html(results: Sequence[Results], view: View) -> str:
    templates = Environment(
        loader=PackageLoader("surrogate_hub_benchmarks.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.tests["best"] = lambda cell: isinstance(cell, Best)
    suites = [
        {
            "name": each.suite,
            "description": each.description,
            "figures": [(g, b64encode(svg).decode()) for g, svg in figures_of(each)],
            "tables": tables_of(each, view),
        }
        for each in results
    ]
    page = templates.get_template("page.html.jinja")
    return page.render(title=TITLE, preface=PREFACE, suites=suites)
