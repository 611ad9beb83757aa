"""Running several fits at once, on threads or on the workers that the user gave joblib."""

import sys
from collections.abc import Callable
from functools import partial

from surrogate_hub.contract import Capability
from surrogate_hub.contract.registry import registry
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.threads import Result, parallel_map

# Smaller fits spend their time in the interpreter; larger ones use every core by themselves.
_ROWS_FOR_SIDE_BY_SIDE_FITS = range(400, 3000)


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
