"""Running a suite's missing cells through joblib, and storing each as it ends."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from surrogate_hub.errors import SurrogateError
from surrogate_hub_benchmarks.cell import Cell, Row, Selection, key_of
from surrogate_hub_benchmarks.problems import Campaign, Split
from surrogate_hub_benchmarks.problems.problem import Feature
from surrogate_hub_benchmarks.process import failure, locked, run_isolated
from surrogate_hub_benchmarks.results import Results
from surrogate_hub_benchmarks.suite import Suite


def run_suite(
    suite: Suite,
    path: Path,
    *,
    data: Path | None = None,
    only: Selection | None = None,
    redo: bool = False,
    jobs: int | None = None,
    on_row: Callable[[Row, int, int], object] = lambda *_: None,
) -> Results:
    """Run the cells that the result file at `path` lacks, and return all that it then holds.

    Args:
        only: The cells to run; by default all.
        redo: Discard those cells' stored rows first.
        jobs: How many untimed cells run at once, unless `joblib.parallel_config` says.
        on_row: Called with each new row, how many have ended, and how many there are to run.
    """
    cells = suite.cells_of(only or Selection())
    suite.check_inputs(cells, data)
    path.parent.mkdir(parents=True, exist_ok=True)
    results = _update(suite, path, drop=cells if redo else ())
    stored = {key_of(row): row for row in results.rows}
    pending = [cell for cell in cells if not cell.is_answered_by(stored.get(_key(cell)))]
    parallel = Parallel(jobs, prefer="threads", batch_size=1, return_as="generator_unordered")
    for count, row in enumerate(parallel(_tasks(suite, pending, data)), 1):
        results = _update(suite, path, add=[row])
        on_row(row, count, len(pending))
    return Results.load(path)  # As rounded, so that a later report says the same.


def _key(cell: Cell) -> tuple[object, ...]:
    return key_of(cell.describe())


def _update(
    suite: Suite, path: Path, *, add: Sequence[Row] = (), drop: Sequence[Cell] = ()
) -> Results:
    """Rewrite the file, reading it anew in case another run is adding to it too."""
    with locked(path.parent):
        stored = Results.load(path).rows if path.exists() else []
        rows = {key_of(row): row for row in (*stored, *add)}
        for cell in drop:
            rows.pop(_key(cell), None)
        in_order = [
            rows.pop(key) | {"group": cell.group}
            for cell in suite.cells
            if (key := _key(cell)) in rows
        ]
        results = Results(suite.name, suite.description, [*in_order, *rows.values()])
        results.save(path)
    return results


def _tasks(suite: Suite, cells: Sequence[Cell], data: Path | None) -> Iterator[object]:
    """Draw the runs here, so that workers need neither the data folder nor a problem's plugin."""
    for cell in cells:
        problem = suite.problems[cell.problem]
        paths = [(data or Path()) / name for name in problem.files]
        drawn: Split | Campaign | Feature | str
        try:
            drawn = problem.draw(cell.size, cell.seed, *paths)
            drawn = drawn if isinstance(drawn, Campaign | Feature) else _checked(drawn)
        except Exception as error:
            drawn = f"The problem failed: {type(error).__name__}: {error}"
        # Not as arguments, which Dask would scatter, and lose with a worker that dies.
        yield delayed(partial(_run_cell, cell, drawn))()


def _checked(drawn: Split) -> Split:
    x, y, x_test, y_test = parts = [np.ascontiguousarray(part, np.float64) for part in drawn]
    shapes = [part.shape for part in parts]
    if shapes != [(len(y), x.shape[-1]), (len(x),), (len(y_test), x.shape[-1]), (len(x_test),)]:
        raise SurrogateError(f"its shapes are {shapes}, not (n, d), (n,), (m, d) and (m,).")
    if not all(part.size and np.isfinite(part).all() for part in parts):
        raise SurrogateError("its runs are empty, or hold NaN or infinity.")
    return Split(*parts)


def _run_cell(cell: Cell, drawn: Split | Campaign | Feature | str) -> Row:
    if isinstance(drawn, str):
        return cell.describe() | failure("unavailable", drawn)
    row = cell.describe()
    if not isinstance(drawn, Feature):
        row |= {"d": drawn.x.shape[1], "test_runs": len(drawn.x_test)}
    if isinstance(drawn, Split):
        row |= {"n": len(drawn.y), "spread": float(drawn.y.std())}
    try:
        return row | run_isolated(cell, drawn)
    except OSError as error:  # The machine's fault, so a later run tries again.
        return row | failure("unavailable", f"Its process could not be run: {error}")
