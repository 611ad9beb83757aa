"""What the libraries' backends leave alone, and how their models travel."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import inner_points, noisy_runs

import surrogate_hub as sh

WITHOUT_LIBRARIES = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "torch", "gpytorch", "jax", "gpjax", "hetgpy"]))
import numpy as np, surrogate_hub as sh
for path in sys.argv[2:]:
    try:
        prediction = sh.load(path).predict(np.load(sys.argv[1]))
        np.save(path, [prediction.mean, prediction.latent_std**2, prediction.noise_std**2])
    except sh.BackendError as error:
        print(error)
"""

FIRST_USE = """
import random, sys, warnings
import numpy as np, scipy.linalg, scipy.optimize, scipy.spatial, surrogate_hub as sh
name = sys.argv[1]
x = np.random.default_rng(0).random((30, 2))
sh.fit(x, x[:, 0], backend="numpy")
sh.backends()
frameworks = {"sklearn", "torch", "jax", "hetgpy"}
assert not frameworks & sys.modules.keys()

def state():
    return list(warnings.filters), random.getstate(), np.random.get_state()[1].tolist(), np.geterr()

before = state()
model = sh.fit(x, np.sin(3 * x[:, 0]), backend=name)
model.predict(x), model.covariance(x), model.log_likelihood
assert state() == before
own = {"gpytorch": {"torch", "sklearn"}, "gpjax": {"jax"}}.get(name, {name})
assert frameworks & sys.modules.keys() <= own
if name == "gpjax":
    assert not sys.modules["jax"].config.jax_enable_x64
if name == "hetgpy":
    assert sys.modules["matplotlib"].get_backend(auto_select=False) is None
"""


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def test_first_use_prints_nothing_and_changes_nothing(library, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    assert run_python(FIRST_USE, library) == ""


def test_exact_models_load_without_their_library_and_others_name_it(library, tmp_path):
    (x, y), new, offered = noisy_runs(60), inner_points(), sh.backends()[library].capabilities
    models = [sh.fit(x, y, backend=library), sh.fit(x, y, backend=library, noise=0.01)]
    if sh.Capability.ROW_NOISE in offered:
        models.append(sh.fit(x, y, backend=library, noise=0.01 + 0.02 * x[:, 0]))
    if sh.Capability.VARYING_NOISE in offered:
        sites = np.repeat(x, 4, axis=0)
        scatter = sites[:, 0] ** 2 * np.random.default_rng(0).standard_normal(len(sites))
        models.append(sh.fit(sites, np.repeat(y, 4) + scatter, backend=library, noise="varying"))
        assert np.ptp(models[-1].predict(new).noise_std) > 0.1
    paths = [tmp_path / f"{i}.npz" for i in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        model.save(path)
    sparse = [tmp_path / "sparse.npz"] if library in ("gpytorch", "gpjax") else []
    for path in sparse:
        sh.fit(x, y, backend=library, inducing=8, steps=1).save(path)
    np.save(tmp_path / "new.npy", new)

    printed = run_python(WITHOUT_LIBRARIES, tmp_path / "new.npy", *paths, *sparse)
    assert printed.count(f'pip install "surrogate-hub[{library}]"') == len(sparse)
    for model, path in zip(models, paths, strict=True):
        ours = model.predict(new)
        expected = [ours.mean, ours.latent_std**2, ours.noise_std**2]
        assert_allclose(np.load(f"{path}.npy"), expected, rtol=0, atol=1e-9)


def test_a_model_pickles_and_predicts_from_many_threads(library):
    model, new = sh.fit(*noisy_runs(), backend=library), inner_points(40)
    expected = model.predict(new)
    copied = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        for prediction in pool.map(copied.predict, [new] * 16):
            assert_array_equal(prediction.mean, expected.mean)
            assert_array_equal(prediction.std, expected.std)


def test_a_far_point_does_not_disturb_its_batch(library):
    (x, y), new = noisy_runs(), inner_points()
    posterior = sh.backends()[library].load()().fit(x, y, rng=np.random.default_rng(0))
    together = np.array(posterior.predict(np.vstack([new, [1e7, -1e7]])))
    assert_allclose(together[:, :-1], posterior.predict(new), rtol=0, atol=1e-9)


@pytest.mark.parametrize("starts", [0, 1.5, "many", True])
def test_a_bad_number_of_starts_is_refused(library, starts):
    with pytest.raises(sh.SurrogateError, match="starts must be a whole number"):
        sh.fit(*noisy_runs(), backend=library, starts=starts)


def test_a_table_too_large_for_memory_is_refused(library):
    with pytest.raises(sh.SurrogateError, match="GB of memory"):
        sh.fit(*noisy_runs(300_000), backend=library)
