"""With several fidelities, only the best level is scored, and the report says what was used."""

import html

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import surrogate_hub as sh
from surrogate_hub.analysis.validation import assign_folds
from surrogate_hub.cli import main

LEVELS = {"mesh": ["coarse", "fine"]}


def runs(coarse, fine, seed):
    """The fine runs repeat the first coarse settings."""
    a = np.random.default_rng(seed).random(max(coarse, fine))
    table = pd.DataFrame({"a": np.r_[a[:coarse], a[:fine]]})
    table["mesh"] = ["coarse"] * coarse + ["fine"] * fine
    return table.assign(y=np.sin(8 * table.a) + (table.mesh == "fine") * (2 + table.a))


def fit(table):
    return sh.fit(table[["a", "mesh"]], table.y, fidelity=LEVELS, backend="numpy")


def test_a_fold_is_predicted_without_any_run_at_its_settings():
    model = fit(table := runs(30, 12, 0))
    scores = sh.validate(model)
    held = assign_folds(model.runs.x, model.runs.y, seed=0) == 1
    alone = fit(table[~table.a.isin(model.runs.x[held, 0])])
    assert scores.runs == 12
    assert_allclose(scores.prediction.mean[held], alone.predict_checked(model.runs.x[held]).mean)


def test_cheaper_test_runs_are_not_scored():
    model, test = fit(runs(30, 12, 0)), runs(20, 11, 1)
    assert sh.validate(model, test, test).rmse == pytest.approx(
        sh.validate(model, test[20:], test[20:]).rmse
    )
    assert sh.diagnose(model, test, test)[0].rows.tolist() == list(range(20, 31))
    with pytest.raises(sh.SurrogateError, match="Only the best level"):
        sh.validate(model, test[:20], test[:20])


def test_the_command_and_the_report_name_the_levels_and_the_files_rows(tmp_path):
    table = runs(30, 13, 0)
    table.loc[35, "y"] = np.nan
    table.to_csv(path := tmp_path / "runs.csv", index=False)
    line = ["fit", str(path), "-y", "y", "--fidelity", "mesh=coarse,fine", "--backend", "numpy"]
    result = CliRunner().invoke(main, [*line, "--report", str(tmp_path / "r.html")])
    assert result.exit_code == 0, result.output
    page = html.unescape((tmp_path / "r.html").read_text(encoding="utf-8"))
    used = "coarse (30 runs), fine (13 runs). Predictions and scores are of fine."
    assert used in page and used in " ".join(result.stdout.split())
    assert "no value of y: row 37." in page and "no learning curve" not in page
