import os

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal

import surrogate_hub as sh
from surrogate_hub.analysis.comparison import _mean_and_margin
from surrogate_hub.cli import main

RNG = np.random.default_rng(0)
X = RNG.random((40, 2))
Y = np.sin(6 * X[:, 0]) + X[:, 1] + RNG.normal(0, 0.05, 40)
TWO = np.column_stack([Y, np.exp(X.sum(axis=1))])
CANDIDATES = {
    "line": {"backend": "numpy", "kernel": "linear"},
    "numpy": {},
    "twin": {"backend": "numpy", "starts": 8},
}


def test_a_poor_model_is_worse_and_a_twin_is_within_noise():
    comparison = sh.compare(X, Y, CANDIDATES)
    frame = comparison.to_frame()
    assert frame["verdict"].tolist() == ["best", "within noise", "worse"]
    assert frame["backend"].tolist()[::2] == [comparison.best, "line"]
    assert_allclose(frame["excess"], frame["crps"] - frame["crps"][0], atol=1e-12)
    assert "within noise" in repr(comparison)


def test_the_scores_are_those_of_validate_and_a_fresh_seed_is_shared():
    comparison = sh.compare(X, Y, CANDIDATES, seed=None)
    (seed,) = {model.seed for model in comparison.models.values()}
    expected = sh.validate(sh.fit(X, Y, backend="numpy", seed=seed))
    assert comparison.scores["numpy"].crps == expected.crps


def test_the_margin_is_a_paired_t_interval_that_repeated_rows_do_not_shrink():
    from scipy.stats import ttest_1samp

    differences, settings = RNG.normal(size=12), np.arange(12)
    low, high = ttest_1samp(differences, 0).confidence_interval()
    for times in (1, 10):
        found = _mean_and_margin(differences.repeat(times), settings.repeat(times))
        assert_allclose(found, [(low + high) / 2, (high - low) / 2])


def test_replicates_stay_together():
    # Pure noise, each run listed three times: only a leak between folds could predict it.
    y = np.random.default_rng(1).normal(size=40).repeat(3)
    assert sh.compare(X.repeat(3, axis=0), y, ["numpy"]).scores["numpy"].r2 < 0.3


def test_each_output_is_ranked_without_its_failed_runs_and_a_failure_is_a_row():
    y = TWO.copy()
    y[3, 1] = np.nan
    with pytest.warns(sh.SurrogateWarning, match="left out as failed"):
        comparison = sh.compare(X, y, CANDIDATES | {"twin": {"backend": "numpy", "starts": 0}})
    frame = comparison.to_frame()
    assert frame["verdict"].tolist() == ["best", "worse", "failed"] * 2
    assert "twin failed: starts must be" in repr(comparison)
    assert comparison.best == "numpy"


def test_the_default_is_every_installed_backend(monkeypatch):
    def fit(x, y, *, backend, **options):
        return sh.fit(x[:10], y[:10], backend="numpy", **options)

    monkeypatch.setattr("surrogate_hub.analysis.comparison.fit", fit)
    installed = [name for name, info in sh.backends().items() if info.installed]
    assert list(sh.compare(X, Y).scores) == installed


@pytest.mark.parametrize(
    ("y", "backends", "message"),
    [
        (Y, ["numpy", "nunpy"], "Did you mean 'numpy'"),
        (Y, [], "backends is empty"),
        (Y, {"numpy": "rbf"}, "must be a dict"),
        (Y, {"numpy": {"seed": 1}}, "cannot have its own seed"),
        (Y[:-1], CANDIDATES, "^x has 40 rows, but y has 39"),
    ],
)
def test_bad_input_is_refused(y, backends, message):
    with pytest.raises(sh.SurrogateError, match=message):
        sh.compare(X, y, backends)


def test_the_command_prints_the_ranking_and_writes_safe_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "=y": Y}).to_csv("runs.csv")
    line = ["compare", "runs.csv", "-y", "=y", "--backend", "numpy", "--seed", "2", "--csv"]
    result = CliRunner().invoke(main, [*line, "out.csv"], catch_exceptions=False)
    assert result.stdout.startswith("Inputs: a, b")
    assert result.stdout.rstrip().endswith("best")
    (row,) = pd.read_csv("out.csv").to_dict("records")
    assert row["output"] == "'=y"
    assert row["crps"] == pytest.approx(sh.compare(X, Y, "numpy", seed=2).scores["numpy"].crps)
    assert "would overwrite" in CliRunner().invoke(main, [*line, "runs.csv"]).stderr


def test_folds_and_outputs_go_to_joblibs_workers_and_give_the_same_scores(tmp_path):
    def recording_rbf(a, b, variance=1.0):
        (tmp_path / str(os.getpid())).touch()
        return variance * np.exp(-8 * ((a[:, None] - b) ** 2).sum(axis=-1))

    def processes_of(work):
        for mark in tmp_path.iterdir():
            mark.unlink()
        return work(), {int(mark.name) for mark in tmp_path.iterdir()} - {os.getpid()}

    def fit():
        return sh.fit(X, TWO, backend="numpy", kernel=recording_rbf)

    expected, others = processes_of(lambda: sh.validate(fit()))
    assert not others
    with parallel_config(backend="loky", n_jobs=2):
        model, fitters = processes_of(fit)
        scores, validators = processes_of(lambda: sh.validate(model))
    assert fitters
    assert validators
    assert_array_equal(scores.crps, expected.crps)


def test_folds_run_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        distributed.Client(cluster) as client,
        parallel_config(backend="dask"),
    ):
        scores = sh.compare(X, TWO, ["numpy"]).scores["numpy"]
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(tasks.values()) >= 2
    assert_array_equal(scores.crps, sh.compare(X, TWO, ["numpy"]).scores["numpy"].crps)
