import base64
import html
import json
import os
import re
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import surrogate_hub as sh
from surrogate_hub.analysis.validation import assign_folds
from surrogate_hub.cli import main

COST = "cost $a_$ & <i>"
PROBE = """<script>onload = () => { document.title = JSON.stringify({
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  broken: [...document.images].filter(image => !image.naturalWidth).length,
  injected: document.querySelectorAll("b, i, script").length - 1,
  height: document.body.scrollHeight, unfolded: document.body.innerText,
  text: document.body.textContent})}</script>"""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def fit(table, *arguments):
    return run("fit", table, "-y", COST, "--ignore", "время", "--backend", "numpy", *arguments)


@pytest.fixture(scope="module")
def table(awkward, tmp_path_factory):
    runs, path = awkward.copy(), tmp_path_factory.mktemp("report") / "my runs.csv"
    runs.loc[4, COST] = np.nan
    runs.loc[20, COST] += 300
    runs.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def page(table):
    before = mpl.rcParams.copy()
    result = fit(table, "--report", table.with_name("report.html"), "--save", table.with_name("m"))
    assert result.exit_code == 0, result.output
    assert mpl.rcParams.copy() == before
    return table.with_name("report.html").read_text(encoding="utf-8")


def test_the_page_needs_no_network(page):
    targets = re.findall(r'(?:src|href)="([^"]*)', page)
    assert len(targets) > 5
    assert all(target.startswith(("data:image/", "#")) for target in targets)


def test_names_stay_text_in_the_page_and_its_figures(page):
    assert not re.search("<(b|i|script)>", page)
    images = (base64.b64decode(each) for each in re.findall(r'base64,([^"]*)', page))
    texts = {e.text for svg in images for e in ElementTree.fromstring(svg).iterfind(".//{*}text")}
    assert {"<b>p</b>", "$\\frac{gap$", "合金", "$x^$", "<script>", "цинк"} <= texts
    assert f"Observed {COST}" in texts


def test_runs_are_named_by_their_row_in_the_file(page):
    assert f"Failed, with no value of {COST}: row 6." in html.unescape(page)
    assert re.search(r'class="worst">.*?<td>(\d+)', page, re.DOTALL)[1] == "22"
    assert "Columns not used: 'время'" in html.unescape(page)


def test_the_command_in_the_page_makes_the_same_page(page, table):
    command = shlex.split(html.unescape(re.search("<pre>(.*)</pre>", page)[1]))
    table.with_name("report.html").unlink()
    assert run(*command[1:]).exit_code == 0
    assert table.with_name("report.html").read_text(encoding="utf-8") == page


@pytest.mark.parametrize("width", [500, 1200])
def test_in_a_browser(page, tmp_path, width):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    probed = re.sub("<meta http-equiv[^>]*>", lambda _: PROBE, page)  # The page forbids scripts.
    (tmp_path / "page.html").write_text(probed, encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        *(f"--user-data-dir={tmp_path / 'profile'}", f"--window-size={width},900"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    command = [chromium, *flags, (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom, re.DOTALL)[1]))
    assert (seen["overflow"], seen["broken"], seen["injected"]) == (0, 0, 0)
    assert seen["height"] < 1400 and "Leading inputs" in seen["unfolded"]
    assert "lengthscale" in seen["text"] and "lengthscale" not in seen["unfolded"]
    assert all(name in seen["text"] for name in (COST, "<b>p</b>", "<script>", "合金"))


def test_one_input_few_runs_and_a_constant_output(tmp_path):
    x = np.linspace(0, 1, 6)
    model = sh.fit(x[:, None], pd.DataFrame({"wave": np.sin(3 * x), "level": 2.0}), backend="numpy")
    sh.write_report(model, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "There is no learning curve" in page
    assert page.count('class="verdict unknown"') == 2


def test_without_validation_the_report_says_so(table, tmp_path):
    assert fit(table, "--no-validate", "--report", tmp_path / "r.html").exit_code == 0
    assert "was not scored" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_failed_report_leaves_the_old_one(model, tmp_path):
    (path := tmp_path / "r.html").write_text("old")
    with pytest.raises(sh.SurrogateError, match="both x and y"):
        sh.write_report(model, path, y=np.ones((3, 2)))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_the_gate_fails_a_model_but_keeps_it(table, tmp_path):
    assert fit(table, "--min-r2", 0.1, "--min-coverage", 0.5).exit_code == 0
    result = fit(table, "--min-r2", 0.999, "--save", tmp_path / "m.npz")
    assert result.exit_code == 3
    assert f"{COST!r} has R²" in result.stderr.splitlines()[-1]
    assert sh.load(tmp_path / "m.npz").outputs == (COST,)
    assert fit(table, "--rows", 2, "-x", "<b>p</b>", "--min-r2", 0).exit_code == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--report", "missing/r.html"], "folder does not exist"),
        (["--report", "m.npz"], "same file"),
        (["--report", "r.html", "--bounds", "<b>p</b>=5:1"], "'<b>p</b>'"),
        (["--report", "r.html", "--bounds", "mass=0:1"], "'mass'"),
        (["--report", "r.html", "--bounds", "0:1"], "NAME="),
        (["--bounds", "合金=цинк"], "needs --report"),
        (["--min-r2", "95"], "between 0 and 1"),
        (["--min-r2", "0.9", "--no-validate"], "cannot be combined"),
    ],
)
def test_a_mistake_stops_before_the_fit(table, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = fit(table, "--save", "m.npz", *arguments)
    assert result.exit_code in (1, 2)
    assert cause in result.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_the_sobol_command(model, tmp_path):
    model.save(file := tmp_path / "m.npz")
    bounds = "--bounds", "合金=цинк", "--bounds", "<b>p</b>=norm(loc=1e6,scale=2e5)"
    result = run(
        "sobol", file, *bounds, "--log", "время", "--draws", 0, "--csv", tmp_path / "s.csv"
    )
    assert "Sobol indices of the log of время" in result.stdout
    # The log is 1e-6 p - 1e5 gap, so the variances are 0.2**2 and about 1 / 12.
    found = pd.read_csv(tmp_path / "s.csv").query("output == 'время'")
    np.testing.assert_allclose(found.total, [0.32, 0.68, 0], atol=0.1)
    assert "'mass'" in run("sobol", file, "--bounds", "mass=0:1").stderr


def test_a_mixture_is_judged_but_gets_no_indices(tmp_path):
    x = np.random.default_rng(0).dirichlet([2, 2, 2], 16)
    sh.write_report(sh.fit(x, x[:, 0] + x[:, 1] ** 2, backend="numpy"), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "There are no Sobol indices" in page and 'class="verdict good"' in page
    assert "(orange)" not in page


def test_a_held_out_run_takes_its_gradients_with_it_and_the_report_says_so(tmp_path):
    x = np.random.default_rng(0).random((12, 2))
    y, slopes = np.sin(3 * x).sum(axis=1), 3 * np.cos(3 * x)
    slopes[:2] = np.nan
    found = sh.diagnose(sh.fit(x, y, gradients=slopes, backend="numpy"))
    held = assign_folds(x, y, seed=0) == 0
    alone = sh.fit(x[~held], y[~held], gradients=slopes[~held], backend="numpy")
    np.testing.assert_allclose(found.scores.prediction.mean[held], alone(x[held]))
    sh.write_report(found, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "from 10 of the 12 runs" in page and "no learning curve" not in page
