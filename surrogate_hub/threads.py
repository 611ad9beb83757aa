"""Using several cores without BLAS's own threads.

BLAS threads spin while they wait. Beside one other busy process a threaded Cholesky
factorisation runs up to hundreds of times slower, and NumPy and SciPy each bring such a pool.
So BLAS is held to one thread, and blocks of work go to Python threads, which sleep instead.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Fits of fewer rows spend their time in the interpreter, and gain nothing from threads.
INTERPRETED_BELOW = 150

_lock = threading.Lock()
_holders = 0
_turn = threading.RLock()
_original_counts: list[int] = []
# One event per enclosing parallel_map; each is set when that call has failed.
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="surrogate-hub")


def _forget_threads() -> None:
    """Threads do not survive a fork, so they would never do their work or end their turn."""
    global _lock, _turn
    _pool.cache_clear()
    _lock, _turn = threading.Lock(), threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def taking_turns(rows: int) -> AbstractContextManager[object]:
    """Let one small fit run at a time.

    Such fits spend their time in the interpreter, and two threads that hand its lock to and fro
    at every matrix product take longer than one after the other.
    """
    return _turn if rows < INTERPRETED_BELOW else nullcontext()


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many threads the user allows it."""
    global _holders, _original_counts
    libraries = _blas_libraries()
    with _lock:
        if _holders == 0:
            _original_counts = [library.get_num_threads() for library in libraries]
            for library in libraries:
                library.set_num_threads(1)
        _holders += 1
    try:
        yield min(_original_counts, default=os.cpu_count() or 1)
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                for library, count in zip(libraries, _original_counts, strict=True):
                    library.set_num_threads(count)


def parallel_map(
    work: Callable[[Item], Result], items: Sequence[Item], *, worthwhile: bool = True
) -> list[Result]:
    """Return `work(item)` for each item, helped by any idle threads if `worthwhile`.

    The caller works too and waits only for helpers that have begun, so calls can nest.
    """
    enclosing = _abandoned.get()
    if enclosing and any(event.is_set() for event in enclosing):
        raise CancelledError  # This is how Ctrl-C reaches a helper in the middle of a long fit.
    if not worthwhile or len(items) < 2:
        return [work(item) for item in items]

    results: list[Any] = [None] * len(items)
    pending = iter(range(len(items)))
    errors: list[BaseException] = []
    failed = threading.Event()

    def drain() -> None:
        _abandoned.set((*enclosing, failed))
        try:
            while not failed.is_set() and (index := next(pending, None)) is not None:
                results[index] = work(items[index])
        except BaseException as error:
            errors.append(error)
            failed.set()

    # A cancelled task stays queued while the pool is busy, and must not keep the results alive.
    job = [drain]
    with serial_blas() as threads:
        helpers = [
            _pool(threads - 1).submit(copy_context().run, _run_any, job)
            for _ in range(min(threads, len(items)) - 1)
        ]
        try:
            copy_context().run(drain)
            wait([helper for helper in helpers if not helper.cancel()])
        finally:
            failed.set()
            job.clear()
    if errors:
        raise errors[0]
    return results


def _run_any(job: list[Callable[[], None]]) -> None:
    for task in job[:1]:
        task()
