"""`fit`: from the user's tables to a Model."""

import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from surrogate_hub.arguments import read_seed
from surrogate_hub.arrays import FloatArray, distinct_rows, nonzero_ranges
from surrogate_hub.contract import Capability
from surrogate_hub.contract.registry import DEFAULT_BACKEND, registry
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.kernels import Kernel, as_kernel
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.independent import IndependentOutputs
from surrogate_hub.model.model import Model
from surrogate_hub.model.options import Options, read_log, read_mean, read_noise
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs, noise_by_output
from surrogate_hub.model.stages import fit_output
from surrogate_hub.progress import progress_bar
from surrogate_hub.tables import InputSchema, paired, read_outputs
from surrogate_hub.threads import Result, parallel_map

# Smaller fits spend their time in the interpreter; larger ones use every core by themselves.
_ROWS_FOR_SIDE_BY_SIDE_FITS = range(400, 3000)


def fit(
    x: Any,
    y: Any,
    *,
    backend: str | None = None,
    kernel: Kernel | str | Callable[..., Any] | None = None,
    mean: str | float | None = None,
    noise: Any = None,
    log: Any = None,
    log_inputs: Iterable[str | int] | None = None,
    calibrate: bool | None = None,
    categories: Iterable[str | int] | None = None,
    seed: int | None = 0,
    progress: bool | None = None,
    **backend_options: Any,
) -> Model:
    """Fit a model of each column of y.

    Args:
        x: (n, inputs) array or data frame. Text columns are categories.
        y: (n,) or (n, outputs). An empty cell is a failed run, left out for that output.
        backend: A name from `backends()`.
        kernel: A kernel, its name, or a covariance function. Its numbers are in the user's units.
        mean: "constant", "zero", "linear", or a known constant.
        noise: "constant", "varying", a known variance, a known variance per row, or a Parameter
            to start and bound it; or a dict of those by output.
        log: The outputs to model on the log scale, by name or position; True for all;
            "auto" to let the data choose.
        log_inputs: The inputs to model on the log scale, such as those that span decades.
        calibrate: Whether to set the intervals by held-out errors. This and "auto" for `log`
            are the defaults of the `auto` backend.
        categories: Numeric inputs to treat as categories.
        progress: Whether long fits show a bar. By default, on a terminal or in a notebook.
    """
    backend = DEFAULT_BACKEND if backend is None else backend
    (info := registry().find(backend)).load()
    if log is None:
        log = "auto" if "choose_log" in info.stages else False
    if np.iterable(calibrate) or calibrate not in (None, False, True):
        raise SurrogateError(f"calibrate must be True or False, not {calibrate!r}.")
    calibrate = "calibrate" in info.stages if calibrate is None else bool(calibrate)
    x, y = paired(x, y)
    encoding, outputs = Encoding(InputSchema.infer(x, categories), log_inputs), read_outputs(y)
    bound = None if kernel is None else as_kernel(kernel).bind(encoding.layout())
    noises, logged = noise_by_output(noise, outputs.names), read_log(log, outputs.names)
    options = tuple(
        Options(
            backend,
            bound,
            read_mean(mean),
            read_noise(given),
            is_logged,
            calibrate,
            backend_options,
        )
        for given, is_logged in zip(noises, logged, strict=True)
    )
    for each in options:
        each.check()
    per_row = [given if isinstance(given, np.ndarray) else None for given in noises]
    runs = Runs.checked(encoding.schema.read(x), outputs, logged, per_row)
    if options[0].mean == "linear":
        for j, name in enumerate(outputs.names):
            rows, values, _ = runs.of_output(j)
            _require_residuals(encoding.expand(rows), values, name)
    recipe = Recipe(encoding, outputs.names, outputs.is_vector, options, read_seed(seed))
    with progress_bar("Fitting outputs", len(options), progress) as advance:
        model = fit_recipe(recipe, runs, advance)
    if failed := [f"{n} for {name!r}" for name, n in model.failed_runs.items() if n]:
        warnings.warn(
            f"Of {len(runs.y)} runs, those with an empty output were left out as failed: "
            f"{', '.join(failed)}.",
            SurrogateWarning,
            stacklevel=2,
        )
    return model


def _require_residuals(x: FloatArray, y: FloatArray, name: str) -> None:
    """Refuse a linear mean that would fit any y, and so claim to be exact everywhere."""
    x = x[distinct_rows(np.column_stack([x, y]))[0]]
    is_few = 2 <= len(x) <= x.shape[1] + 1
    if is_few and np.linalg.matrix_rank((x - x[0]) / nonzero_ranges(x)) == len(x) - 1:
        raise SurrogateError(
            f"A linear mean passes through all {len(x)} distinct runs of {name!r}, which "
            "leaves nothing to learn its error from. Use a constant mean, or more runs."
        )


def fit_recipe(recipe: Recipe, runs: Runs, advance: Callable[[], object] = lambda: None) -> Model:
    """Fit the runs, calling `advance` after each output."""
    for name, count in zip(recipe.outputs, (~np.isnan(runs.y)).sum(axis=0), strict=True):
        if count < 2:
            raise SurrogateError(f"A fit needs at least 2 runs, but {name!r} has {count}.")
    parts = map_fits(recipe, runs, partial(fit_output, recipe, runs), len(recipe.outputs), advance)
    return Model(recipe, runs, IndependentOutputs(tuple(parts)))


def map_fits(
    recipe: Recipe,
    runs: Runs,
    work: Callable[[int], Result],
    count: int,
    advance: Callable[[], object],
) -> list[Result]:
    """Return work(0), work(1), ..., from joblib's workers if the user set some up, else threads."""

    def counted(result: Result) -> Result:
        advance()
        return result

    if count < 2 or not _joblib_has_workers():
        return parallel_map(
            lambda i: counted(work(i)), range(count), worthwhile=fits_side_by_side(recipe, runs)
        )
    from joblib import Parallel, delayed

    # The data travels inside the function. Dask would scatter an argument, and lose it with a
    # worker that dies.
    tasks = (delayed(partial(_without_nesting, work))(i) for i in range(count))
    return [counted(result) for result in Parallel(return_as="generator")(tasks)]


def _joblib_has_workers() -> bool:
    if "joblib" not in sys.modules:  # Then nobody has configured it, and the import is saved.
        return False
    from joblib.parallel import effective_n_jobs, get_active_backend

    backend, jobs = get_active_backend()
    in_threads = getattr(backend, "uses_threads", False)  # Ours respect THREAD_SAFE.
    return not in_threads and effective_n_jobs(jobs or backend.default_n_jobs) > 1


def _without_nesting(work: Callable[[int], Result], index: int) -> Result:
    from joblib import parallel_config

    with parallel_config(backend="sequential"):
        return work(index)


def fits_side_by_side(recipe: Recipe, runs: Runs) -> bool:
    safe = Capability.THREAD_SAFE in registry().find(recipe.backend).capabilities
    return safe and len(runs.x) in _ROWS_FOR_SIDE_BY_SIDE_FITS
