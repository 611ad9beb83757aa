"""`surrogate-hub check`, and what it says of failures and refusals."""

import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from conformance.planted_faults import FAULTS, Sound, described
from surrogate_hub_conformance.case import Case
from surrogate_hub_conformance.checks import CHECKS
from surrogate_hub_conformance.runner import Status, run_check
from surrogate_hub_conformance.strategies import Profile
from surrogate_hub_conformance.subject import Subject

from surrogate_hub import BackendError, BackendInfo
from surrogate_hub.cli import main
from surrogate_hub.contract.registry import registry


@pytest.fixture
def check(monkeypatch):
    """Run the command, on a name or on a backend that is registered for the test."""

    def run(backend, *arguments):
        if isinstance(backend, BackendInfo):
            monkeypatch.setitem(registry().backends, backend.name, backend)
            backend = backend.name
        return CliRunner().invoke(main, ["check", backend, *arguments])

    return run


def refusing(unwanted):
    class Choosy(Sound):
        def learn(self, *arguments):
            if unwanted(self.options):
                raise BackendError("The library cannot express that.")
            return super().learn(*arguments)

    return described(Choosy)


def test_the_table_has_a_row_for_each_chosen_check_and_a_reason_for_a_skip(check):
    result = check("numpy", "--only", "draws_are_joint", "--only", "shapes", "--option", "starts=2")
    assert result.exit_code == 0
    header, first, second, _, summary = (line.split(None, 2) for line in result.stdout.splitlines())
    assert header == ["check", "result", "detail"]
    assert first[:2] == ["shapes", "passed"]
    assert second == ["draws_are_joint", "skipped", "does not declare draws"]
    assert " ".join(summary) == "numpy: 1 passed, 1 skipped"


def test_the_skipped_checks_share_one_line(check):
    only = ["--only", "draws_are_joint", "--only", "shapes", "--only", "held_out_rows_are_honest"]
    (line,) = (line for line in check("numpy", *only).stdout.splitlines() if "declare" in line)
    assert " ".join(line.split()) == "2 checks skipped does not declare draws, held_out"


def test_a_failure_states_its_promise_and_replays(check):
    faulty = FAULTS["AveragesRowNoise"][0]
    result = check(faulty, "--only", "exact_mean", "--option", "starts=2", "--seed", "3")
    assert result.exit_code == 1
    assert CHECKS["exact_mean"].promise in result.stdout
    replay = shlex.split(result.stdout.partition("Replay:")[2].splitlines()[0])
    assert replay[:3] == ["surrogate-hub", "check", faulty.name]
    assert check(faulty, *replay[3:]).stdout == result.stdout
    assert check("numpy", *replay[3:]).exit_code == 0


def test_a_failure_is_shrunk_to_what_causes_it():
    outcome = run_check(CHECKS["exact_mean"], Subject.of(FAULTS["AveragesRowNoise"][0]), Profile())
    assert outcome.example == Case(
        kernel="RBF", mean="constant", noise_model="per row", told="fixed"
    )


def test_the_manual_shows_a_real_report(check):
    result = check(replace(FAULTS["AveragesRowNoise"][0], name="mygp"), "--only", "exact_mean")
    manual = (Path(__file__).resolve().parents[2] / "docs" / "conformance.md").read_text()
    assert result.stdout.split("\n\n")[1] in manual


def test_a_crash_is_a_failure_that_shows_where(check):
    class Crashes(Sound):
        def predict(self, x):
            raise ZeroDivisionError("planted")

    result = check(described(Crashes), "--only", "finite_values")
    assert result.exit_code == 1
    assert "ZeroDivisionError('planted')" in result.stdout
    assert "in predict" in result.stdout


def test_refused_options_are_counted_and_do_not_fail(check):
    result = check(refusing(lambda options: options["mean"] == "linear"), "--only", "exact_mean")
    assert result.exit_code == 0
    assert result.stdout.splitlines()[1].endswith(" refused")
    assert result.stdout.endswith("1 passed\n")


def test_a_check_in_which_everything_was_refused_says_so(check):
    result = check(refusing(bool), "--only", "exact_mean")
    assert "every example was refused: The library cannot express that." in result.stdout
    assert result.stdout.endswith("Choosy: 1 refused\n")


def test_refusing_a_plain_table_fails():
    outcome = run_check(CHECKS["shapes"], Subject.of(refusing(lambda _: True)), Profile())
    assert outcome.status is Status.FAILED


def test_a_seed_settles_the_examples_and_thorough_tries_more():
    def tried(profile):
        seen = []
        recording = replace(CHECKS["exact_covariance"], verify=lambda _, case: seen.append(case))
        run_check(recording, Subject.of("numpy"), profile)
        return seen

    quick = tried(Profile(1))
    assert quick == tried(Profile(1))
    assert set(quick).isdisjoint(tried(Profile(2)))
    thorough = tried(Profile(1, thorough=True))
    assert len(thorough) > 8 * len(quick)
    # The examples must be hard as well as many.
    condition_numbers = [case.oracle().condition_number for case in thorough[::10]]
    assert min(condition_numbers) < 100 and max(condition_numbers) > 1e8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nunpy"], "Did you mean 'numpy'?"),
        (["numpy", "--only", "shape"], "Did you mean 'shapes'?"),
        (["numpy", "--option", "starts"], "KEY=VALUE"),
        (["numpy", "--option", "start=2"], "Did you mean 'starts'?"),
        (["numpy", "--option", "starts=many"], "not 'many'"),
        (["numpy", "--option", "noise=varying"], "'noise' is not an option of a backend"),
        (["numpy", "--example", "{}"], "name it with --only"),
        (["numpy", "--only", "shapes", "--example", '{"kernel": "Nope"}'], "no kernel Nope"),
        (["numpy", "--only", "shapes", "--example", "[1"], "is not an example"),
    ],
)
def test_a_mistake_gets_one_line(check, arguments, message):
    result = check(*arguments)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_without_the_extra_help_works_and_check_says_what_to_install():
    def run(*arguments):
        code = (
            "import sys; sys.modules.update(hypothesis=None, pytest=None);"
            "from surrogate_hub.cli import main; main()"
        )
        command = [sys.executable, "-c", code, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    assert "Test a backend against the contract." in run("--help").stdout
    refused = run("check", "numpy")
    assert refused.returncode == 1
    (line,) = refused.stderr.splitlines()
    assert line.endswith('pip install "surrogate-hub[conformance]"')


def test_the_examples_class_passes_from_its_file(check):
    example = Path(__file__).resolve().parents[2] / "examples" / "own_gp.py"
    result = check(f"{example}:PicksItsKernel", "--only", "methods", "--only", "conditioning")
    assert result.exit_code == 0, result.stdout
    assert result.stdout.endswith("PicksItsKernel: 11 passed, 3 skipped\n")


def test_a_class_is_named_by_its_module_or_file_and_its_failure_replays(
    check, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("flat_model.py").write_text(
        "import numpy as np, surrogate_hub as sh\n"
        "class Flat:\n"
        "    def fit(self, x, y, *, rng, noise_variance=None): return self\n"
        "    def predict(self, x): return sh.Moments(*np.ones((3, len(x))))\n"
    )
    for name in ("flat_model:Flat", "flat_model.py:Flat"):
        result = check(name, "--only", "learns_a_signal")
        assert result.exit_code == 1
        replay = shlex.split(result.stdout.partition("Replay:")[2].splitlines()[0])
        assert check(*replay[2:]).stdout == result.stdout
    assert "has no attribute 'Flatt'" in check("flat_model.py:Flatt").stderr
    assert "No module named 'flatt_model'" in check("flatt_model:Flat").stderr
