"""Using several cores without BLAS's own threads.

BLAS threads spin while they wait. Beside one other busy process a threaded Cholesky
factorisation runs up to hundreds of times slower, and NumPy and SciPy each bring such a pool.
So BLAS is held to one thread, and blocks of work go to Python threads, which sleep instead.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, NamedTuple, TypeVar

from surrogate_hub.cgroups import cpu_quotas

Item = TypeVar("Item")
Result = TypeVar("Result")

# Fits of fewer rows spend their time in the interpreter, and gain nothing from threads.
INTERPRETED_BELOW = 150

_turn = threading.RLock()
# One event per enclosing parallel_map; each is set when that call has failed.
_abandoned: ContextVar[tuple[threading.Event, ...]] = ContextVar("abandoned", default=())


class _Blas(NamedTuple):
    """The thread count of one library, which is either the process's or each thread's own."""

    get: Callable[[], int]
    set: Callable[[int], Any]
    per_thread: bool
    is_mkl: bool = False

    @classmethod
    def of(cls, library: Any) -> "_Blas":
        """Take threadpoolctl's controller."""
        get, kind = library.get_num_threads, library.internal_api
        if kind != "openblas":
            return cls(get, library.set_num_threads, kind == "mkl", kind == "mkl")
        if library.threading_layer == "openmp":
            return cls(get, library.set_num_threads, True)
        # threadpoolctl gives OpenBLAS to the first thread that sets it, and ignores all others.
        # We must neither be ignored nor take it from the user, so we call OpenBLAS itself.
        name = next(name for name in library.check_symbols if hasattr(library.dynlib, name))
        return cls(library.dynlib[name], library.dynlib[name.replace("_get_", "_set_")], False)


class _Hold:
    """Keeps some libraries at one thread for as long as anyone is inside."""

    def __init__(self, per_thread: bool) -> None:
        self.per_thread, self.holders, self.allowed = per_thread, 0, math.inf
        self._changed: list[tuple[_Blas, int]] = []

    def enter(self) -> None:
        if not self.holders and not self._changed:
            self.allowed = math.inf
            for library in _blas_libraries():
                if library.per_thread == self.per_thread:
                    self.allowed = min(self.allowed, count := library.get())
                    if count > 1:
                        # MKL returns the thread's own setting, where 0 follows the global one.
                        previous = library.set(1)
                        self._changed.append((library, previous if library.is_mkl else count))
        self.holders += 1

    def leave(self) -> None:
        self.holders -= 1
        while self._changed and not self.holders:
            library, count = self._changed.pop()
            if library.get() == 1:  # Or else the user has set another count meanwhile.
                library.set(count)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.hold = _Hold(per_thread=True)


_lock, _shared_hold, _thread = threading.Lock(), _Hold(per_thread=False), _ThreadState()


@cache
def _blas_libraries() -> list[_Blas]:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is found)
    from threadpoolctl import ThreadpoolController

    return list(map(_Blas.of, ThreadpoolController().select(user_api="blas").lib_controllers))


@cache
def _cpu_quota() -> float:
    return min(cpu_quotas(), default=math.inf)


def usable_cores() -> int:
    """Return how many cores the affinity and any container's or job's quota leave."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, _cpu_quota()))


def _allowed_threads() -> int:
    """Return how many threads the user allows BLAS. Call it inside `serial_blas`."""
    allowed = min(_shared_hold.allowed, _thread.hold.allowed)
    if not _blas_libraries():  # threadpoolctl does not see Apple's Accelerate.
        for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
            if (given := os.environ.get(name, "").partition(",")[0].strip()).isdecimal():
                allowed = min(allowed, int(given) or math.inf)
    return int(min(allowed, usable_cores()))


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="surrogate-hub")


def _forget_threads() -> None:
    """Threads do not survive a fork, so they would never do their work or end their turn."""
    global _lock, _turn
    _pool.cache_clear()
    _shared_hold.holders = _thread.hold.holders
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
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread."""
    own = _thread.hold
    if own.holders:
        yield
        return
    with _lock:
        _shared_hold.enter()
    own.enter()
    try:
        yield
    finally:
        own.leave()
        with _lock:
            _shared_hold.leave()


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
    with serial_blas():
        threads = _allowed_threads()
        helpers = [
            _pool(threads - 1).submit(copy_context().run, _help, job, threads)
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


def _help(job: list[Callable[[], None]], threads: int) -> None:
    for task in job[:1]:
        with serial_blas():
            _thread.hold.allowed = threads  # The caller's limit, which may be its thread's own.
            task()
