"""plugins/example, as its author and its users would meet it."""

import os
import re
import shutil
import site
import subprocess
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest
from surrogate_hub_conformance.checks import CHECKS

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "plugins" / "example"
FILES = [path for path in EXAMPLE.rglob("*") if path.suffix in (".py", ".toml")]
GUIDE = (ROOT / "docs" / "plugins.md").read_text()


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Run the Python of a new environment, which has the plugin and borrows its dependencies."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home / "venv", with_pip=True)
    paths = sysconfig.get_paths("venv", vars={"base": home / "venv", "platbase": home / "venv"})
    borrowed = (f"import site; site.addsitedir({each!r})\n" for each in site.getsitepackages())
    Path(paths["purelib"], "borrowed.pth").write_text("".join(borrowed))

    def run(*arguments, folder=home):
        command = [Path(paths["scripts"], "python"), *arguments]
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "cubic" not in run("-m", "surrogate_hub", "backends")
    offline = ["--no-build-isolation", "--no-index"] if find_spec("hatchling") else []
    run("-m", "pip", "install", "--no-deps", *offline, shutil.copytree(EXAMPLE, home / "source"))
    return run


def test_it_is_under_80_lines_in_all():
    assert sum(len(path.read_text().splitlines()) for path in FILES) < 80


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_guide_shows_each_file_in_full(path):
    assert f"`{path.relative_to(EXAMPLE).as_posix()}`" in GUIDE
    assert f"\n{path.read_text()}```" in GUIDE


def test_it_is_found_by_name(python):
    assert "cubic (installed)" in python("-m", "surrogate_hub", "backends")


def test_the_guides_program_fits_saves_and_loads_with_it(python):
    (program,) = re.findall(r"## Use it\n.*?```python\n(.*?)```", GUIDE, re.DOTALL)
    # The program's function is 5 at the point that it predicts.
    assert float(python("-c", program)) == pytest.approx(5, abs=0.1)


def test_it_passes_check_and_leaves_no_files(python, tmp_path):
    table = python("-m", "surrogate_hub", "check", "cubic", folder=tmp_path)
    assert table.endswith(f"cubic: 19 passed, {len(CHECKS) - 19} skipped\n")
    assert list(tmp_path.iterdir()) == []


def test_its_own_tests_have_an_id_for_each_check_and_leave_no_files(python, tmp_path):
    shutil.copy(EXAMPLE / "tests" / "test_conformance.py", tmp_path)
    report = python("-m", "pytest", "-v", "-p", "no:cacheprovider", folder=tmp_path)
    assert re.findall(r"::test_conformance\[(\w+)\]", report) == list(CHECKS)
    assert "19 passed" in report
    assert [path.name for path in tmp_path.iterdir()] == ["test_conformance.py"]
