"""Broken plugins, found through real entry points, are named and harm no other."""

import json
import os
import subprocess
import sys

import pytest

PLUGIN = """
import numpy as np
import surrogate_hub as sh

class Model:
    def fit(self, x, y, *, rng, noise_variance=None):
        return self

    def predict(self, x):
        ones = np.ones(len(x))
        return sh.Moments({mean}, ones, ones)

@sh.hookimpl
def register_surrogates(register):
    register({name!r}, __name__ + ":Model", {extra})
"""


def plugin(name, mean="0 * ones", extra=""):
    return PLUGIN.format(name=name, mean=mean, extra=extra)


SOURCES = {
    "healthy": plugin("healthy"),
    "explodes": "raise RuntimeError('no licence server')",
    "impostor": plugin("numpy"),
    "futuristic": plugin("futuristic", extra="contract=99"),
    "undefined": plugin("undefined", mean="np.nan * ones"),
    "misshapen": plugin("misshapen", mean="ones[:, None]"),
}
# The name that each is asked for by, and what its error must say.
ERRORS = {
    "explodes": ["'explodes'", "no licence server"],
    "numpy (impostor)": ["'impostor'", "cannot use the name 'numpy'"],
    "futuristic": ["'futuristic'", "contract version 99"],
    "undefined": ["'undefined'", "NaN"],
    "misshapen": ["'misshapen'", "shape"],
}
FIT_EACH = """
import json, sys
import numpy as np
import surrogate_hub as sh

x, results = np.linspace(0, 1, 12)[:, None], {}
for name in sys.argv[1:]:
    try:
        results[name] = sh.fit(x, x[:, 0] ** 2, backend=name).predict([[0.9]]).mean[0]
    except sh.BackendError as error:
        results[name] = str(error)
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Run Python with all the plugins installed at once."""
    folder = tmp_path_factory.mktemp("plugins")
    for name, source in SOURCES.items():
        (folder / f"{name}_plugin.py").write_text(source)
        (record := folder / f"{name}-1.0.dist-info").mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (record / "entry_points.txt").write_text(f"[surrogate_hub]\n{name} = {name}_plugin\n")
    rows = "".join(f"{i},{(i - 4) ** 2}\n" for i in range(12))
    (folder / "runs.csv").write_text(f"load,strain\n{rows}")
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return lambda *arguments: subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def from_python(python):
    done = python("-c", FIT_EACH, *ERRORS, "healthy", "numpy")
    assert done.stderr == ""
    return json.loads(done.stdout)


def fit_command(python, name):
    return python("-m", "surrogate_hub", "fit", "runs.csv", "-y", "strain", "--backend", name)


@pytest.mark.parametrize("name", ERRORS)
def test_python_names_the_broken_plugin(from_python, name):
    assert all(part in from_python[name] for part in ERRORS[name]), from_python[name]


def test_python_still_fits_with_the_others(from_python):
    assert from_python["numpy"] == pytest.approx(0.81, abs=1e-3)
    assert from_python["healthy"] == pytest.approx(0.35, abs=0.01)  # The mean of y.


@pytest.mark.parametrize("name", ERRORS)
def test_the_command_line_names_the_broken_plugin(python, name):
    done = fit_command(python, name)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert all(part in done.stderr.splitlines()[-1] for part in ERRORS[name]), done.stderr


@pytest.mark.parametrize("name", ["healthy", "numpy"])
def test_the_command_line_still_fits_with_the_others(python, name):
    done = fit_command(python, name)
    assert done.returncode == 0, done.stderr
    assert "strain" in done.stdout


def test_the_listing_marks_those_that_cannot_register(python):
    listing = python("-m", "surrogate_hub", "backends").stdout
    for name in ("explodes", "numpy (impostor)", "futuristic"):
        assert f"\n{name} (broken: " in listing
    assert "healthy (installed)" in listing
    assert "numpy (installed)" in listing


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("explodes", "The plugin 'explodes' failed"),
        ("undefined", "undefined fails finite_values"),
        ("misshapen", "misshapen fails shapes"),
    ],
)
def test_check_fails_them_by_name(python, name, said):
    done = python("-m", "surrogate_hub", "check", name, "--only=shapes", "--only=finite_values")
    assert done.returncode == 1
    assert said in done.stdout + done.stderr
