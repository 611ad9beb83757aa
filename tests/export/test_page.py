"""The page in Chromium, inside a frame, since a window cannot be as narrow as a phone."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs

import surrogate_hub as sh

# For each row, types the numbers and moves the categories' sliders, and reads what the page shows.
VISIT = """<script>onload = async () => {
  const frame = frames[0], page = frame.document, all = query => [...page.querySelectorAll(query)];
  const seen = [];
  for (const row of ROWS) {
    all("#inputs figure").forEach((figure, j) => {
      const control = figure.querySelector("input");
      control.value = row[j];
      control.dispatchEvent(new frame.Event("input"));
    });
    while (frame.eval("isWorking")) await new Promise(resolve => setTimeout(resolve));
    seen.push({
      cells: all("#outputs tr").map(line => [...line.cells].map(cell => cell.textContent)),
      exact: frame.eval("views.map(view => view.predict(x).slice(1))"),
      warning: page.getElementById("warning").innerText,
      pictures: all("canvas").map(canvas => canvas.toDataURL().length)});
  }
  const root = page.documentElement;
  document.title = JSON.stringify({seen, text: page.body.innerText,
    overflow: root.scrollWidth - root.clientWidth, injected: all("b, i").length,
    sliders: all("input[type=range]").map(each => [+each.min, +each.max, each.offsetWidth])});
}</script>"""


@pytest.fixture
def visit(tmp_path):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")

    def visit(model, rows, width=1000):
        model.export(tmp_path / "model.html")
        page = (tmp_path / "model.html").read_text(encoding="utf-8")
        assert "default-src 'none'" in page and not re.search("(src|href)=", page)
        page = page.replace("script-src", "script-src 'unsafe-eval'")  # For VISIT alone.
        frame = f'<iframe width="{width}" height="800" srcdoc="{html.escape(page)}"></iframe>'
        script = VISIT.replace("ROWS", json.dumps(np.asarray(rows).tolist()))
        (outer := tmp_path / "visit.html").write_text(f"\ufeff{script}{frame}", encoding="utf-8")
        flags = [
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
            *(f"--user-data-dir={tmp_path / 'profile'}", "--virtual-time-budget=20000"),
            *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        ]
        dom = subprocess.run([chromium, *flags, outer.as_uri()], capture_output=True, timeout=120)
        title = re.search("<title>(.*?)</title>", dom.stdout.decode(), re.DOTALL)[1]
        return json.loads(html.unescape(title)) | {"bytes": len(page)}

    return visit


def expected(model, rows):
    p = model.predict_checked(np.array(rows, float))
    return np.stack([p.median, *p.interval()], axis=-1)


def test_the_page_follows_its_controls_and_marks_extrapolation(awkward, visit):
    rows = [[1e6, 5e-6, 2], [4e5, 2e-6, 0], [1e6, 3e-5, 1], [-1, 5e-6, 2]]
    page = visit(awkward, rows, width=340)
    assert (page["overflow"], page["injected"]) == (0, 0)
    assert all(name in page["text"] for name in (*awkward.inputs, awkward.outputs[0], "цинк"))
    low, high, widths = np.transpose(page["sliders"])
    assert (low <= awkward.runs.x).all() and (awkward.runs.x <= high).all() and min(widths) > 200
    *valid, invalid = page["seen"]
    shown = [[[m, *ends.split(" to ")] for _, m, ends in each["cells"]] for each in valid]
    assert_allclose(np.array(shown, float), expected(awkward, rows[:3]), rtol=1e-3)
    assert_allclose(np.squeeze([each["exact"] for each in valid]), expected(awkward, rows[:3]))
    assert [each["warning"][:13] for each in valid] == ["", "", "Extrapolating"]
    assert "cannot take" in invalid["warning"]
    first, second = (np.array(each["pictures"]) for each in valid[:2])
    assert len(first) == 3 and (first != second).all() and first.min() > 2000


@pytest.mark.slow
def test_the_page_of_many_runs_is_small_and_still_has_their_intervals(visit):
    x, y = noisy_runs(700, noise=0)
    kernel = sh.kernels.RBF(sh.Fixed(0.1), sh.Fixed(1.0))  # So smooth that K is nearly singular.
    model = sh.fit(x, y, backend="numpy", kernel=kernel, noise=0)
    rows = np.random.default_rng(3).uniform(-0.05, 1.05, (5, 2))
    page = visit(model, rows)
    assert page["overflow"] == 0
    assert page["bytes"] < 2e5  # The factor alone would take 2.6 MB.
    ours = np.squeeze([each["exact"] for each in page["seen"]])
    assert_allclose(ours, expected(model, rows), atol=1e-5)


@pytest.mark.slow
def test_curves_and_maps_are_drawn_whole(visit):
    x, y = noisy_runs(25)
    t = np.linspace(0, 1, 60)
    front = np.tanh((t - 0.3 - 0.2 * np.sin(5 * x[:, :1]) - 0.1 * y[:, None]) / 0.03)
    plate = np.sin(t[:6, None] * 20 * x[:, :1, None] + t[:5] * 9 * x[:, 1:, None])
    model = sh.fit(x, {"front": front, "<i>plate</i>": plate}, backend="numpy")
    page = visit(model, rows := [[0.3, 0.4], [0.7, 0.6]], 340)
    assert (page["overflow"], page["injected"]) == (0, 0) and "<i>plate</i>" in page["text"]
    ours = [np.hstack(each["exact"]).T for each in page["seen"]]
    assert_allclose(ours, expected(model, rows), atol=1e-5)
    first, second = (np.array(each["pictures"][:2]) for each in page["seen"])
    assert (first != second).all()
