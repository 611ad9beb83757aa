import base64
import csv
import json
import math
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from surrogate_hub_benchmarks.report import write_report
from surrogate_hub_benchmarks.report.tables import tables_of
from surrogate_hub_benchmarks.results import Results

from surrogate_hub import SurrogateError
from surrogate_hub.analysis.scores import LEVELS, SCORE_NAMES

ROOT = Path(__file__).resolve().parents[2]
HOSTILE = r"=_a|<script>x</script> $\frac$ [l](http://e.test) \input{f} & 50% #"


def row(method, problem="a", seed=0, **found):
    kind = "baseline" if method.startswith("peer") else "backend"
    cell = {"group": "g", "problem": problem, "size": 10, "seed": seed, "method": method}
    cell |= {"kind": kind, "name": "n", "options": {}, "threads": 1, "timing": "full"}
    cell |= {"status": "ok", "n": 10, "d": 2, "spread": 2.0, "calibration_curve": list(LEVELS)}
    cell |= dict.fromkeys((*SCORE_NAMES, "import_s", "first_fit_s", "fit_mb", "peak_mb"), 1.0)
    return cell | {"environment": {"hardware": "abacus", "numpy": "2"}} | found


def table(title, rows):
    (found,) = (t for t in tables_of(Results("s", "", rows)) if t.title.startswith(title))
    return [dict(zip(found.header, each, strict=True)) for each in found.rows]


def by_seed(method, problem, crps, **found):
    return [row(method, problem, seed, crps=each, **found) for seed, each in enumerate(crps)]


ROWS = [
    # On a, peer 1 is best on one seed but peer 2 on the mean. On b, we lose to peer 1.
    *by_seed("ours", "a", [0.5, 0.5], coverage=0.99),
    *by_seed("peer 1", "a", [1, 9]),
    *by_seed("peer 2", "a", [4, 4], rmse=9.0),
    *by_seed("ours", "b", [2, 2], coverage=0.93),
    *by_seed("peer 1", "b", [0.9, 1.1]),
    *by_seed("peer 2", "b", [3, 3]),
]


def test_gains_are_geometric_means_against_the_peer_with_the_best_mean():
    ours = table("Accuracy", ROWS)[0]
    assert (ours["CRPS gain"], ours["RMSE gain"]) == ("2", "1")  # sqrt(8 * 1/2)
    assert (ours["95% gap"], ours["lowest 95% coverage"]) == ("3.0", "93.0")
    assert table("Every score", ROWS)[1]["CRPS"] == "2.5 ± 2.8"  # Over a spread of 2.


def test_losses_are_listed_with_their_weight_but_not_between_negligible_errors():
    rows = ROWS + by_seed("ours", "c", [1e-5, 1e-5]) + by_seed("peer 1", "c", [1e-7, 1e-7])
    rows += by_seed("ours", "d", [1, 4]) + by_seed("peer 1", "d", [2, 2])
    assert [(r["problem"], r["best peer"], r["worse by"]) for r in table("Where", rows)] == [
        ("b", "peer 1", "more than noise, over 10%"),
        ("d", "peer 1", "less than noise"),
    ]


def test_speed_ratios_pair_only_the_cells_that_both_finished():
    rows = [
        row("ours", "a", first_fit_s=2.0, warm_fit_s=1.0, log_likelihood=10.0),
        row("peer", "a", first_fit_s=20.0, log_likelihood=10.25),
        row("ours", "b", first_fit_s=500.0),
        row("peer", "b", status="timeout", reason="Over 1 s."),
    ]
    (ratios,) = table("Times faster", rows)
    assert [ratios[n] for n in ("first fit", "warm fit", "log likelihood")] == ["10", "20", "-0.25"]
    assert table("Cells that did not", rows)[0]["reason"] == "Over 1 s."


@pytest.fixture
def report():
    rows = [row(HOSTILE, size=size, nlpd=math.inf, r2=math.nan) for size in (10, 100)]
    rows += [row("peer", crps=0.0), row("other", status="failed", reason=HOSTILE)]
    results = [Results(HOSTILE, HOSTILE, [each | {"group": HOSTILE} for each in rows])]

    def write(name):
        write_report([*results, Results("empty", "", [])], Path(name))
        return Path(name).read_text("utf-8")

    return write


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_is_self_contained_and_names_stay_text_in_it_and_its_plots(report):
    pytest.importorskip("matplotlib"), pytest.importorskip("jinja2")
    page = Page(report("r.html"))
    assert HOSTILE in page.texts
    assert "script" not in page.tags
    (image,) = (source for source in page.sources if not source.startswith("#"))
    svg = ElementTree.fromstring(base64.b64decode(image.removeprefix("data:image/svg+xml;base64,")))
    texts = {text.strip() for text in svg.itertext()}
    assert {HOSTILE, "Error against time", "Calibration", "Scaling of time"} <= texts


def test_names_stay_text_in_markdown(report):
    markdown_it = pytest.importorskip("markdown_it")
    page = Page(markdown_it.MarkdownIt().enable("table").render(report("r.md")))
    assert page.texts.count(HOSTILE) > 5
    assert "table" in page.tags
    assert not page.tags & {"script", "a", "em"}


def test_names_stay_text_in_latex(report):
    text = report("r.tex")
    assert r"\textbackslash{}input\{f\} \& 50\% \#" in text
    assert not re.search(r"\\(input|frac)", text)


def test_tidy_files_have_a_row_per_cell_and_no_formula(report):
    rows = list(csv.DictReader(report("r.csv").splitlines()))
    assert [each["status"] for each in rows] == ["ok", "ok", "ok", "failed"]
    assert (rows[0]["method"], rows[0]["nlpd"], rows[0]["r2"]) == ("'" + HOSTILE, "inf", "")
    first = json.loads(report("r.json"), parse_constant=pytest.fail)["rows"][0]
    assert (first["method"], first["nlpd"], first["r2"]) == (HOSTILE, "inf", None)


def test_a_result_file_is_strict_json_and_reads_back():
    results = Results("s", "d", [row("ours", nlpd=math.inf), row("peer")])
    results.save(path := Path("s.json"))
    assert len(json.loads(path.read_text(), parse_constant=pytest.fail)["environments"]) == 1
    assert Results.load(path) == results


def test_version_1_opens_and_newer_foreign_or_cut_files_are_refused():
    text = """{"format": "surrogate-hub-benchmark", "version": 1, "suite": "s", "description": "",
    "environments": [{"hardware": "abacus"}], "rows": [{"group": "g", "problem": "p", "size": 9,
    "seed": 0, "method": "m", "kind": "backend", "threads": 1, "timing": "none", "status": "ok",
    "environment": 0, "nlpd": "inf"}]}"""
    (path := Path("s.json")).write_text(text)
    assert Results.load(path).rows[0]["nlpd"] == math.inf
    newer = text.replace('"version": 1', '"version": 2')
    for bad, message in ((newer, "version 2"), (text[:-9], "damaged"), ("[]", "not a benchmark")):
        path.write_text(bad)
        with pytest.raises(SurrogateError, match=message):
            Results.load(path)


def test_the_published_tables_are_those_of_the_committed_results(bench):
    assert bench(f"--results '{ROOT}/benchmarks/results' --report r.md").exit_code == 0
    assert Path("r.md").read_bytes() == (ROOT / "docs/results.md").read_bytes()
