"""The loop loses no result, and changes nothing that a user typed."""

import errno
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import surrogate_hub as sh
from surrogate_hub.cli import main

UNIT = {"a": (0, 1), "b": (0, 1)}
PATH = Path("runs.csv")
pytestmark = pytest.mark.filterwarnings("ignore:Run .* failed", "ignore:.*left out")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loop(function, runs, bounds=UNIT, **options):
    return sh.loop(function, bounds, runs, PATH, **{"initial": runs, "backend": "numpy"} | options)


def product(a, b):
    return a * b


def during(actions, function=product):
    """Return a simulator that does something in some of its calls, which count from 1."""

    def simulator(a, b):
        simulator.paid.append(function(a, b))
        actions.get(len(simulator.paid), lambda: None)()
        return simulator.paid[-1]

    simulator.paid = []
    return simulator


def never(setting):
    pytest.fail("A run was paid for.")


def results(name="y"):
    return [*map(float, pd.read_csv(PATH, dtype=str)[name])]


@pytest.fixture
def deny(monkeypatch):
    """Return a function that makes writing and replacing the file raise an error, or stop to."""
    errors, real_open, real_replace = [None], Path.open, Path.replace

    def check(path):
        if errors[-1] and Path(path).name == PATH.name:
            raise OSError(errors[-1], os.strerror(errors[-1]))

    def guarded_open(path, mode="r", *rest, **named):
        if mode[0] != "r":
            check(path)
        return real_open(path, mode, *rest, **named)

    monkeypatch.setattr(Path, "open", guarded_open)
    monkeypatch.setattr(Path, "replace", lambda old, new: check(new) or real_replace(old, new))
    return errors.append


def test_an_input_named_y():
    for runs in (5, 8):
        study = loop(lambda x, y: x + y**2, runs, {"x": (0, 1), "y": (0, 1)}, initial=4)
    assert_allclose(results("result"), study.runs["x"] + study.runs["y"] ** 2)


def test_a_result_named_as_an_input_is_kept_unless_it_is_that_input():
    runs = loop(lambda a, b: {"a": np.float32(a), "b": b + 1}, 4).runs
    assert [*runs] == ["a", "b", "b_", "failure"]
    assert_allclose(runs["b_"], runs["b"] + 1)


def test_a_second_loop_is_refused_in_this_process_and_in_another():
    def others():
        with pytest.raises(sh.SurrogateError, match="Another loop"):
            loop(never, 9)
        program = f"import surrogate_hub as sh; sh.loop(print, {UNIT}, 9, 'runs.csv')"
        assert b"Another loop" in subprocess.run([sys.executable, "-c", program], stderr=-1).stderr

    loop(simulator := during({2: others}), 4)
    assert results() == simulator.paid


@pytest.mark.parametrize(
    "typed", ["0.515,0.50,0.2575,\n", "0.515,0.50,0.2575", "0.515,0.50,1,\n\n"]
)
def test_a_row_added_by_hand_stays_and_counts(typed):
    simulator = during({4: lambda: PATH.write_text(PATH.read_text() + typed)})
    study = loop(simulator, 6)
    assert typed.strip() in PATH.read_text() and len(simulator.paid) == 5
    assert len(study.model.runs.x) == len(results()) == 6 and study.runs["a"][3] == 0.515


def test_a_slip_typed_while_it_runs_stops_it_and_loses_nothing():
    simulator = during({3: lambda: PATH.write_text(PATH.read_text() + "0.5,O.5,0.25,\n")})
    with pytest.raises(sh.SurrogateError, match=r"O\.5.*runs\.csv\.unsaved"):
        loop(simulator, 6)
    PATH.write_text(PATH.read_text().replace("O.5", "0.5"))
    loop(simulator, 6)
    assert sorted(results()) == sorted([*simulator.paid, 0.25])


def test_runs_that_an_editor_saves_over_are_put_back():
    seen = []
    simulator = during(
        {3: lambda: seen.append(pd.read_csv(PATH).round(3)), 6: lambda: seen[0].to_csv(PATH)}
    )
    with pytest.warns(sh.SurrogateWarning, match="without the last 3 runs"):
        loop(simulator, 8)
    assert_allclose(results(), simulator.paid, atol=1e-3)


@pytest.mark.parametrize("is_a_copy", [False, True])
@pytest.mark.parametrize("kept", ["ab", "bc", "ac", "abcd", "abcy"])
def test_a_call_with_other_inputs_is_refused(kept, is_a_copy):
    loop(lambda setting: sum(setting.values()), 5, dict.fromkeys("abc", (0, 1)))
    if is_a_copy:
        Path(".runs.csv.roles").unlink()
    before = PATH.read_bytes()
    with pytest.raises(sh.SurrogateError, match=r"leave out|no column 'd'|is a result"):
        loop(never, 8, dict.fromkeys(kept, (0, 1)))
    assert PATH.read_bytes() == before


def test_a_goal_that_the_file_lacks_is_refused():
    loop(lambda a, b: {"mass": a, "sag": b}, 4)
    with pytest.raises(sh.SurrogateError, match="no column 'cost'"):
        loop(never, 8, goal="minimize", output="cost")
    with pytest.raises(sh.SurrogateError, match="also vary 'b'"):
        loop(never, 8, {"a": (0, 1)})


def test_a_file_with_no_run_yet_takes_other_inputs(request):
    # A job that a shell starts in the background ignores SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    with pytest.raises(KeyboardInterrupt):
        loop(during({1: lambda: signal.raise_signal(signal.SIGINT)}), 4)
    assert [*loop(lambda c: c, 3, {"c": (0, 1)}).runs] == ["c", "y", "failure"]


@pytest.mark.parametrize(
    ("sep", "decimal", "encoding", "end"),
    [
        (",", ".", "utf-8", "\n"),
        (";", ",", "cp1252", "\r\n"),
        ("\t", ".", "utf-16", "\r\n"),
        (",", ".", "utf-8-sig", "\r"),
    ],
)
def test_a_table_of_ones_own_is_only_added_to(sep, decimal, encoding, end):
    x = sh.design(UNIT, 8).round(4)
    own = x.assign(loss=x.a * x.b, job="00007", stream=2**60 + 1, note='5 µm,\n"fine"')
    text = own.to_csv(sep=sep, decimal=decimal, lineterminator=end)
    PATH.write_bytes(before := text.removesuffix(end).encode(encoding))
    study = loop(product, 10, goal="minimize", output="loss", initial=4)
    assert PATH.read_bytes().startswith(before) and study.runs["job"][1] == "00007"
    after = pd.read_csv(PATH, sep=sep, decimal=decimal, encoding=encoding)
    assert len(after) == 10 and study.model.outputs == ("loss",)
    assert_allclose(after["loss"], after["a"] * after["b"])


def test_results_without_names_are_not_put_in_a_column_by_guess():
    PATH.write_text("a,b,loss,job\n0.1,0.2,0.02,7\n")
    with pytest.raises(sh.SurrogateError, match="output="):
        loop(simulator := during({}), 5)
    assert results()[1:] == simulator.paid


def test_a_new_column_only_lengthens_the_rows():
    PATH.write_bytes(
        b'# study 7\r\n"a", b ,mass,failure,job\r\n.10,2e-1,+3,,007\r\n0.5,"0.5",4,,\r\n'
    )
    before = PATH.read_bytes().splitlines()
    for runs in (5, 6):
        study = loop(lambda a, b: {"mass": a, "sag": b, "solver": "=direct"}, runs)
    added = [b"", b",sag,solver", b",,", b",,"]
    assert PATH.read_bytes().split(b"\r\n")[:4] == [*map(bytes.__add__, before, added)]
    assert study.model.outputs == ("mass", "sag") and b",=" not in PATH.read_bytes()


def test_a_long_text_result_is_kept_whole():
    runs = loop(lambda a, b: {"y": a, "log": "x" * 140_000}, 2).runs
    assert "".join(runs.filter(like="log").iloc[1]) == "x" * 140_000


@pytest.mark.parametrize("labels", [["none", "NA"], ["7", "µ; b"], ["007", "true", "1.50"]])
def test_labels_that_could_be_read_as_something_else(labels):
    for runs in (4, 8):
        study = loop(lambda a, b: a + labels.index(b), runs, {"a": (0, 1), "b": labels}, initial=4)
    assert set(study.runs["b"]) == {*labels} and len(study.runs) == 8


@pytest.mark.parametrize("labels", [["007", "7"], ["nan", "a"]])
def test_labels_that_the_file_cannot_keep_apart_are_refused_before_any_run(labels):
    with pytest.raises(sh.SurrogateError, match="cannot keep the labels"):
        loop(never, 4, {"grade": labels})


def fit(output="y"):
    line = f"fit runs.csv -y {output} --backend numpy --no-validate"
    return CliRunner().invoke(main, shlex.split(line)).output


def copy():
    Path(".runs.csv.roles").unlink()


@pytest.mark.parametrize("labels", [["1", "2", "5"], ["304", "316L"], ["max", "total", "x", "z"]])
def test_fit_knows_the_loops_categories(labels):
    loop(lambda b, a: a, 4, {"b": labels, "a": (0, 1)})
    assert fit().startswith(f"Inputs: b, a\nCategories: b ('{labels[0]}'")


def test_a_number_cannot_become_a_category():
    loop(product, 4)
    with pytest.raises(sh.SurrogateError, match="'b' is a number"):
        loop(never, 6, {"a": (0, 1), "b": ["tin", "lead"]})


def test_a_result_may_equal_an_input():
    assert len(loop(lambda a, b: a, 6, initial=5).runs) == 6


def test_runs_along_a_valley_are_not_taken_for_a_result():
    a = np.linspace(0, 1, 60)
    x = pd.concat(
        [sh.design(UNIT, 6), pd.DataFrame({"a": a, "b": a**2}).sample(60, random_state=0)]
    )
    x.assign(y=(1 - x.a) ** 2, failure="").to_csv(PATH, index=False)
    assert fit().startswith("Inputs: a, b\n")


def test_in_a_copy_an_input_called_y_is_no_result():
    loop(lambda x, y, z: {"f": x + y}, 10, dict.fromkeys("xyz", (0, 1)))
    copy()
    assert fit("f").startswith("Inputs: x, y, z\n")


def test_in_a_copy_a_result_before_y_is_no_input():
    def simulator(a, b):
        return {"mass": a + b, "y": a * b}

    loop(simulator, 10)
    copy()
    assert "'mass' is 100% explained" in fit()
    assert loop(simulator, 11).model.outputs == ("mass", "y")


def test_in_a_copy_a_result_is_known_by_the_failed_runs():
    loop(lambda a, b: {"mass": a + b, "sag": a * b} if a < 0.8 else 1 / 0, 10, seed=1)
    x = pd.read_csv(PATH)
    x[["a", "b", "mass", "sag", "failure"]].to_csv(PATH, index=False)
    copy()
    assert "Inputs: a, b" in fit("sag").splitlines()


def test_in_a_copy_a_category_that_the_call_leaves_out_is_refused():
    loop(lambda setting: {"mass": setting["a"]}, 6, UNIT | {"metal": ["tin", "lead"]})
    copy()
    with pytest.raises(sh.SurrogateError, match="also vary 'metal'"):
        loop(never, 8)


def test_in_a_copy_a_last_input_that_passes_for_a_result_stops_it_after_one_run():
    def simulator(setting):
        return {"mass": sum(setting.values())}

    loop(simulator, 6, bounds := UNIT | {"c": (0, 1)})
    copy()
    with pytest.raises(sh.SurrogateError, match="gave no 'c'"):
        loop(simulator, 12)
    pd.read_csv(PATH).fillna({"c": 0}).to_csv(PATH, index=False)
    runs = loop(simulator, 8, bounds).runs
    assert_allclose(runs["mass"], runs["a"] + runs["b"] + runs["c"])


@pytest.mark.parametrize("ending", [{}, {"failure": ""}])
def test_a_job_number_before_the_result_is_a_note(ending):
    x = sh.design(UNIT, 8)
    x.assign(job=range(100, 108), y=x.a * x.b, **ending).to_csv(PATH, index=False)
    assert loop(product, 10, output="y").runs["y"].notna().sum() == 10
    assert fit().startswith("Inputs: a, b\n")


def test_a_comment_at_the_end_stays():
    loop(product, 3)
    PATH.write_text(before := PATH.read_text() + "% finer mesh from here\n")
    assert len(loop(product, 5).runs) == 5 and PATH.read_text().startswith(before)


def test_a_result_that_cannot_be_written_is_kept_beside_the_file(deny):
    simulator = during({3: lambda: deny(errno.ENOSPC)})
    with pytest.raises(sh.SurrogateError, match=r"No space left.*runs\.csv\.unsaved"):
        loop(simulator, 6)
    assert repr(simulator.paid[2]) in Path("runs.csv.unsaved").read_text()
    deny(None)
    loop(simulator, 6)
    assert results() == simulator.paid and not Path("runs.csv.unsaved").exists()


def test_a_result_that_can_be_written_nowhere_is_in_the_error(deny):
    simulator = during({2: lambda: deny(errno.ENOSPC) or Path("runs.csv.unsaved").mkdir()})
    with pytest.raises(sh.SurrogateError) as raised:
        loop(simulator, 6)
    assert repr(simulator.paid[1]) in str(raised.value)


@pytest.mark.parametrize(("opened", "closed"), [(1, 5), (3, 7), (3, None)])
def test_a_file_open_in_a_spreadsheet_on_windows_does_not_end_it(deny, opened, closed):
    simulator = during({opened: lambda: deny(errno.EACCES), closed: lambda: deny(None)})
    with pytest.warns(sh.SurrogateWarning, match="open in another program"):
        study = loop(simulator, 8, initial=4)
    assert study.runs["y"].tolist() == simulator.paid and len(simulator.paid) == 8
    deny(None)
    loop(never, 8)
    assert results() == simulator.paid


def test_ctrl_c_at_any_step_after_a_run_returns_loses_and_repeats_nothing():
    planning = str(Path(sh.__file__).with_name("planning"))

    def interrupt_at(step):
        def trace(frame, event, argument):
            nonlocal step
            code = frame.f_code
            if not code.co_filename.startswith(planning) or code.co_name[0] == "<":
                return None
            if (step := step - 1) == 0:
                raise KeyboardInterrupt
            return trace

        return lambda: sys.settrace(trace)

    previous = sys.gettrace()
    for step in range(1, 700, 23):
        PATH.unlink(missing_ok=True)
        simulator = during({2: interrupt_at(step)})
        with pytest.raises(KeyboardInterrupt):
            loop(simulator, 9)
        sys.settrace(previous)
        assert results() == simulator.paid, step


def test_a_run_that_was_written_just_before_a_kill_is_not_taken_in_again(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", lambda path: None)
        loop(simulator := during({}), 3)
    assert Path("runs.csv.unsaved").exists()
    loop(simulator, 4)
    assert results() == simulator.paid


@pytest.mark.parametrize("is_a_copy", [False, True])
@pytest.mark.parametrize("first_fails", [False, True])
@pytest.mark.parametrize("command", ["fit --no-validate", "suggest --goal minimize"])
def test_the_commands_read_its_file_with_no_further_option(command, first_fails, is_a_copy):
    calls = []

    def fragile(a, b):
        calls.append(a)
        if len(calls) in (1 if first_fails else 2, 5):
            raise RuntimeError("mesh; too coarse")
        return {"mass": a + b, "sag": a * b, "solver": f"took {a} s"}

    loop(fragile, 12)
    if is_a_copy:
        Path(".runs.csv.roles").unlink()
    for output in ("mass", "sag"):
        line = f"{command} runs.csv -y {output} --backend numpy"
        result = CliRunner().invoke(main, shlex.split(line))
        assert result.stdout.startswith(("Inputs: a, b\n", "a,b\n")), result.output


def test_a_file_of_the_first_release_resumes():
    PATH.write_text(
        "a,b,mass,y,failure,solver\n"
        '0.6,0.1,,,"ValueError: mesh, too coarse",""\n'
        '0.2,0.9,1.1,0.18,"","direct"\n'
        '0.9,0.4,1.3,0.36,"","direct"\n'
    )
    study = loop(lambda a, b: {"mass": a + b, "y": a * b, "solver": "direct"}, 7, initial=5)
    assert study.model.outputs == ("mass", "y") and "7 runs, 1 failed" in repr(study)
    assert pd.read_csv(PATH).shape == (7, 6)


def test_no_model_is_fitted_to_say_that_there_is_no_best():
    assert loop(product, 1).best is None  # One run is too few to fit.


def test_failed_runs_that_have_no_number_are_not_taken_for_units_or_a_footer():
    calls = []

    def simulator(metal):
        calls.append(metal)
        return 1 / (len(calls) in (3, 4))

    loop(simulator, 6, {"metal": [*"abcdef"]})
    assert loop(never, 6, {"metal": [*"abcdef"]}).runs.metal.tolist() == calls
    assert len(calls) == 6
