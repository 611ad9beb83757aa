"""Making a run through an executor: the standard library's, Dask's or submitit's."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, CancelledError
from pickle import PickleError
from typing import Any
from uuid import uuid4

from surrogate_hub.arguments import read_count
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.planning.simulator import CannotRun, Outcome, attempt
from surrogate_hub.planning.suggestion import MOST_PLANNED
from surrogate_hub.threads import usable_cores

# An executor raises these when it cannot make any run, and others when one run killed its worker.
_EXECUTOR_FAULTS = (
    BrokenExecutor,
    CancelledError,
    PickleError,
    AttributeError,
    ImportError,
    OSError,
    TypeError,
)


def count_workers(workers: int | None, executor: Any) -> int:
    if executor is not None and not hasattr(executor, "submit"):
        raise SurrogateError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    if workers is not None or executor is None:
        return read_count("workers", 1 if workers is None else workers, 1, MOST_PLANNED)
    # The protocol has no way to ask. These are the standard library's, and Dask's.
    threads = getattr(getattr(executor, "_client", executor), "nthreads", dict)
    if size := getattr(executor, "_max_workers", 0) or sum(threads().values()):
        return min(size, MOST_PLANNED)
    message = f"The executor does not say how many workers it has, so {usable_cores()} are used."
    warnings.warn(f"{message} State their number with workers=.", SurrogateWarning, 3)
    return usable_cores()


def submit(executor: Any, task: Callable[[], Any]) -> Any:
    try:
        # Dask takes two calls with equal arguments for one, and replicates are not.
        return executor.submit(_remotely, task, uuid4().hex)
    except Exception as error:
        raise CannotRun(f"The executor took no run. {_described(error)}.") from error


def result_of(future: Any, setting: Mapping[str, Any]) -> Any:
    """Wait for what `attempt` gave, or for the `CannotRun` that it raised."""
    try:
        return future.result()
    except _EXECUTOR_FAULTS as error:
        raise CannotRun(
            f"The executor lost the run at {setting}. {_described(error)}. "
            "The runs that ended are kept."
        ) from error
    except Exception as error:
        return Outcome.of_error(error)


def _remotely(task: Callable[[], Any], _: str) -> Any:
    try:
        attempt(task, returned := list[Any]())
    except CannotRun as error:  # Raised, it would reach us from submitit as any job's failure does.
        return error
    # An exception of the user's own may not survive pickling.
    return returned[0]._replace(error=None) if isinstance(returned[0], Outcome) else returned[0]


def _described(error: Exception) -> str:
    return " ".join(str(Outcome.of_error(error).failure).split())
