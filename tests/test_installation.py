"""The package as users get it, away from the checkout."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_and_listing_load_no_framework(tmp_path):
    code = "import sys, surrogate_hub as sh; sh.backends(); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", code, cwd=tmp_path).split())
    assert not loaded & {"torch", "jax", "sklearn", "hetgpy", "pandas", "pyarrow", "scipy.stats"}


def test_the_wheel_runs_the_main_job_on_the_plain_install(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/surrogate-hub"
    pip = sys.executable, "-m", "pip", "--python", python
    run(*pip, "install", "--no-compile", *tmp_path.glob("*.whl"), cwd=tmp_path)
    assert not {"torch", "jax", "scikit-learn"} & set(run(*pip, "list", cwd=tmp_path).split())

    run(python, ROOT / "examples/make_runs.py", ".", cwd=tmp_path)
    outputs = "-y", "deflection_mm", "-y", "frequency_Hz", "--log", "deflection_mm"
    printed = run(command, "fit", "runs.csv", *outputs, "--save", "model.npz", cwd=tmp_path)
    assert float(printed.splitlines()[-1].split()[3]) > 0.99  # The frequency's R².
    predicted = run(command, "predict", "model.npz", "new_designs.csv", cwd=tmp_path).splitlines()
    assert len(predicted) == 4
    assert "deflection_mm_upper" in predicted[0]
