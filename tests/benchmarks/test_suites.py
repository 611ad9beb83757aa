import subprocess
import sys
from pathlib import Path

import pytest
from surrogate_hub_benchmarks.suite import BUILT_IN, load_suite

import surrogate_hub as sh

GOOD = "problems = ['sine']\nmethods = ['numpy']\n"


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        (GOOD + "size = [3]", "no key 'size'. Did you mean 'sizes'?"),
        (GOOD + "sizes = [1]", "key 'sizes' must be"),
        (GOOD + "seeds = true", "key 'seeds' must be"),
        (GOOD + "time_limit = nan", "key 'time_limit' must be"),
        (GOOD + "timing = 'fast'", "key 'timing' must be"),
        (GOOD + "sizes = [20, 20]", "lists 'numpy' twice"),
        (GOOD + "sizes = [20", "s.toml: Unclosed array"),
        (GOOD + "[[grid]]\n[[grid]]\nthreads = 0", "grid 2, key 'threads' must be"),
        ("methods = ['numpy']", "key 'problems' is missing"),
        (GOOD.replace("sine", "sign"), "key 'problems': There is no problem 'sign'"),
        (GOOD.replace("numpy", "nunpy"), "key 'methods': There is no method 'nunpy'"),
        (GOOD + "method.a = {kernel = 'rbf'}", "method 'a': it needs a name"),
        (GOOD + "method.a = 'numpy'", "method 'a': it needs a name"),
        (GOOD + "method.a = {backend = 'later'}", "method 'a': There is no backend 'later'"),
        (GOOD + "method.a = {backend = 'numpy', kernel = 'rfb'}", "key 'kernel' must be"),
        (GOOD + "method.a = {backend = 'numpy', seed = 1}", "key 'seed' must be left out"),
        (GOOD + "method.a = {backend = 'numpy', starts = 2001-01-01}", "key 'starts' must be"),
        (GOOD + "method.a = {baseline = 'smt', kernal = 'rbf'}", "no key 'kernal'"),
        (GOOD + "method.a = {baseline = 'smt', kernel = 'x'}", "must be 'rbf' or 'matern52'"),
        (GOOD + "method.a = {backend = 'numpy', batch = 0}", "key 'batch' must be"),
        (GOOD + "method.numpy = {backend = 'numpy', batch = 2}", "whose task is to fit"),
        (GOOD + "method.a = {baseline = 'gpboost', starts = 0}", "key 'starts' must be"),
        (GOOD + "published_r2 = {sign = 0.9}", "There is no problem 'sign'"),
        (GOOD + "problem.a = {file = 'a.csv', output = 'y'}", "key 'inputs' is missing"),
        (GOOD + "problem.a = {file = 'a.csv', inputs = ['x'], output = 'y'}", "a.csv"),
        (GOOD.replace("numpy", "botorch-ei"), "'botorch-ei' is not for 'sine'"),
        ("problems = ['minimize-branin']\nmethods = ['smt']", "whose task is to minimize"),
        (GOOD.replace("sine", "yacht"), "needs uci/yacht.csv.gz. Give its folder with --data"),
    ],
)
def test_a_bad_suite_is_refused_in_one_line_before_anything_runs(bench, suite, message):
    result = bench("quick s.toml", suite)
    assert result.exit_code == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not Path("bench-results").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Name a SUITE"),
        ("--redo --report r.md", "Name a SUITE"),
        ("quik", "Did you mean 'quick'?"),
        ("quick quick", "would share a file"),
        ("quick --only nunpy", "Did you mean 'numpy'?"),
        ("quick --reference nunpy", "Did you mean 'numpy'?"),
        ("quick --column crsp", "is not one of"),
        ("quick --summary r.html", "needs a .md file"),
        ("quick --seed 99", "--seed: there is no seed '99'"),
        ("quick --problem brannin", "Did you mean 'branin'?"),
        ("design --only numpy --problem learn-franke-noisy", "No cell has"),
        ("speed --data .", "training_data.xlsx, which does not exist"),
        ("quick --report r.pdf", "a report's name ends in"),
        ("quick --report nowhere/r.md", "its folder does not exist"),
        ("quick --report bench-results/quick.json", "are result files"),
        ("--report r.md", "holds no result files"),
    ],
)
def test_a_bad_command_line_is_refused_before_anything_runs(bench, line, message):
    result = bench(line)
    assert result.exit_code != 0
    assert message in result.stderr
    assert not Path("bench-results").exists()


def test_grids_inherit_from_the_top_and_a_star_means_every_installed_backend():
    Path("s.toml").write_text(
        GOOD + "seeds = 2\nthreads = 2\n[[grid]]\nsizes = [5, 6]\n"
        "[[grid]]\nseeds = [7]\nmethods = ['*', 'smt']\nthreads = 1"
    )
    installed = [name for name, info in sh.backends().items() if info.installed]
    assert [(c.size, c.seed, c.method.label, c.threads) for c in load_suite("s.toml").cells] == [
        *((size, seed, "numpy", 2) for size in (5, 6) for seed in (0, 1)),
        *((100, 7, name, 1) for name in (*installed, "smt")),
    ]


TABLE = """problems = ['beam']\nmethods = ['numpy']
problem.beam = {file = 'runs.csv', inputs = ['load, kN'], output = 'y'%s}"""


def users_problem(rows, more=""):
    Path("study").mkdir()
    Path("study/runs.csv").write_text('run,"load, kN",y\n' + "".join(f"7,{r}\n" for r in rows))
    Path("study/test.csv").write_text('y,"load, kN"\n5,50\n6,60\n')
    Path("study/s.toml").write_text(TABLE % more)
    return load_suite("study/s.toml").problems["beam"]


def test_a_users_table_is_split_by_whole_settings_without_its_failed_runs():
    problem = users_problem([*(f"{i // 2},{i}" for i in range(16)), "9,"])
    x, y, x_test, y_test = problem.draw(problem.size, 0)
    assert (x.shape, sorted([*y, *y_test])) == ((12, 1), list(range(16)))
    x, _, x_test, _ = problem.draw(5, 0)  # The size ends within a setting.
    assert (len(x), len(x_test), set(x.flat) & set(x_test.flat)) == (5, 10, set())


def test_a_users_test_table_is_read_by_its_columns_names():
    problem = users_problem([f"{i},{i}" for i in range(6)], ", test = 'test.csv'")
    split = problem.draw(problem.size, 0)
    assert (len(split.y), split.x_test.tolist(), list(split.y_test)) == (6, [[50], [60]], [5, 6])


@pytest.mark.parametrize(
    ("row", "message"),
    [("steel,1", "take only numbers"), (",1", "no finite number"), ("1,1", "four or more")],
)
def test_a_users_table_that_cannot_serve_is_refused(row, message):
    with pytest.raises(sh.SurrogateError, match=f"problem 'beam': .*{message}"):
        users_problem(["1,2", "2,3", "3,4", row])


def test_the_list_has_every_suite_and_a_plugins_problems_and_names_a_broken_plugin(bench, props):
    result = bench("--list")
    assert all(f"\n{name} " in result.stdout for name in (*BUILT_IN, "line"))
    assert "the plugin 'broken' failed to load" in result.stderr


def test_help_imports_nothing_of_the_extra_and_a_cluster_says_what_it_lacks():
    script = (
        "import sys; sys.modules.update(dict.fromkeys("
        "['matplotlib', 'jinja2', 'distributed', 'uqtestfuns', 'sklearn'])); "
        "from surrogate_hub.cli import main; main()"
    )

    def run(*arguments):
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert "Measure the accuracy" in run("--help").stdout
    refused = run("bench", "quick", "--scheduler", "unused").stderr
    assert (
        refused == 'Error: This needs distributed. Run: pip install "surrogate-hub[benchmarks]"\n'
    )
