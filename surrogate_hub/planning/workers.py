"""Several runs at once, each chosen with the others pending.

The caller's thread chooses runs. Each worker is a thread that takes one, makes it or waits for the
executor to, and records it, so neither a slow fit nor Ctrl-C comes between a run and the file.
"""

import copy
import math
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.configuration import GoalReached
from surrogate_hub.planning.executors import result_of, submit
from surrogate_hub.planning.recorder import Recorder, Run
from surrogate_hub.planning.simulator import CannotRun, RunEnded, attempt
from surrogate_hub.planning.suggestion import MOST_PLANNED, NothingLeft

# A worker waits for a choice that knows every result if that costs less than this share of a run,
# or if runs are so short that the better choice is worth more than the time.
_IDLE_SHARE, _SHORT_RUN_SECONDS = 0.02, 1.0
_STOPPING_SECONDS = 4.0  # Long enough for a program's supervisor to end it.
_WAKE_SECONDS = 0.5  # On Windows, Ctrl-C does not end a wait.
_MOST_TRIES = 3  # Of a run whose machine is taken back.


class Workers:
    """Makes runs until the file holds `runs`. One lock guards all that changes, and the file."""

    def __init__(
        self, recorder: Recorder, runs: int, batch: int, count: int, executor: Any
    ) -> None:
        self._recorder, self._journal, self._executor = recorder, recorder.journal, executor
        self._runs, self._batch, self._count = runs, batch, count
        self._changed, self._submitting = threading.Condition(), threading.Lock()
        self._chosen: deque[FloatArray] = deque()
        self._running: dict[Run, Any] = {}  # With its future, if there is an executor.
        self._durations: deque[float] = deque(maxlen=4 * count)
        self._choice_seconds = 1.0
        self._exhausted: tuple[int, NothingLeft] | None = None  # With the number of runs then.
        self._error: BaseException | None = None
        self._is_stopping = self._is_closed = False

    def run(self) -> None:
        try:
            with warnings.catch_warnings():  # Two threads' changes to the filters may cross.
                for _ in range(min(self._count, self._runs - len(self._journal))):
                    threading.Thread(target=self._work, daemon=True).start()
                while self._choose():
                    pass
        finally:
            self._stop()
        if error := self._error or self._recorder.breakdown:
            raise error
        if self._exhausted and len(self._journal) < self._runs:
            self._recorder.warn(str(self._exhausted[1]))

    def _left_to_start(self) -> int:
        if self._error or self._recorder.breakdown or self._is_stopping:
            return 0
        return self._runs - len(self._journal) - len(self._running)

    def _is_ready(self) -> bool:
        return bool(self._chosen) and self._left_to_start() > 0

    def _reserve(self) -> int:
        """Return how many runs to hold ready: as many as end while two choices are made."""
        seconds = np.mean(self._durations or 0.0)
        if seconds < _SHORT_RUN_SECONDS or self._choice_seconds < _IDLE_SHARE * seconds:
            return 0
        return math.ceil(2 * self._count * min(self._choice_seconds / seconds, 1))

    def _wanted(self) -> int:
        """Return how many runs to choose now."""
        planned = len(self._running) + len(self._chosen)
        short = self._count + self._reserve() - planned
        if short <= 0 or (self._exhausted and self._exhausted[0] == len(self._journal)):
            return 0
        most = min(self._left_to_start() - len(self._chosen), MOST_PLANNED - planned)
        return max(0, min(max(short, self._batch), most))

    def _choose(self) -> bool:
        """Wait until runs are wanted, and choose them. Return False once the last has ended."""
        with self._changed:
            while not (count := self._wanted()):
                if self._is_stopping or not (self._running or self._is_ready()):
                    return False
                self._changed.wait(_WAKE_SECONDS)
            journal = copy.copy(self._journal)  # It replaces its arrays, and never changes them.
            pending = np.vstack([journal.x[:0], *(r.row for r in self._running), *self._chosen])
        start = time.monotonic()
        try:
            self._recorder.configuration.check(journal)
            rows = self._recorder.configuration.next_rows(journal, count, pending)
        except GoalReached:
            self._runs = 0
        except NothingLeft as reason:
            self._exhausted = len(journal), reason
        except Exception as error:
            self._halt(error)
        else:
            with self._changed:
                # The first design is chosen at once, which says little about the fits to come.
                self._choice_seconds = max(time.monotonic() - start, 0.8 * self._choice_seconds)
                self._chosen.extend(rows)
                self._changed.notify_all()
        return True

    def _work(self) -> None:
        run: Run | None = None
        while run := self._follow(run):
            start = time.monotonic()
            try:
                self._make(run)
            except BaseException as error:
                self._halt(error)
            with self._changed:
                self._durations.append(time.monotonic() - start)

    def _follow(self, ended: Run | None) -> Run | None:
        """Record the run that a worker has ended, and return its next."""
        with self._changed:
            if ended is not None:
                del self._running[ended]
                try:
                    self._record(ended)
                except Exception as error:
                    self._halt(error)
                self._changed.notify_all()
            if not (self._is_ready() or self._is_stopping):
                self._recorder.show(len(self._running))
            self._changed.wait_for(lambda: self._is_ready() or self._is_stopping)
            if self._is_stopping:
                return None
            self._running[run := Run(self._chosen.popleft(), [])] = None
            self._recorder.show(len(self._running))
            self._changed.notify_all()
            return run

    def _make(self, run: Run) -> None:
        task = self._recorder.simulator.task(run.row)
        if self._executor is None:
            attempt(task, run.returned)
            return
        for _ in range(_MOST_TRIES):
            returned = self._through_executor(task, run)
            if self._is_stopping or not isinstance(returned, RunEnded):
                break
        if isinstance(returned, CannotRun):
            raise returned
        run.returned.append(returned)

    def _through_executor(self, task: Callable[[], Any], run: Run) -> Any:
        with self._submitting:
            future = self._running[run] = submit(self._executor, task)
        return result_of(future, self._journal.space.setting(run.row))

    def _record(self, run: Run) -> None:
        if not run.returned:
            return
        if not self._is_stopping:
            self._recorder.record(run)
            return
        outcome, entry = self._recorder.read(run)
        if outcome.failure is not None:  # Most likely of the interruption itself.
            return
        if self._is_closed:
            self._journal.set_aside(entry)
        else:
            self._recorder.keep(run)

    def _halt(self, error: BaseException) -> None:
        """Start no more runs. Those in progress are paid for, and end unless it is Ctrl-C."""
        with self._changed:
            is_first, self._error = self._error is None, self._error or error
            self._is_stopping |= not isinstance(error, Exception)
            self._changed.notify_all()
            if is_first and not self._is_stopping and not isinstance(error, CannotRun):
                with suppress(Warning):  # A filter may make it an error, and there is one already.
                    if self._running:
                        self._recorder.warn(f"Waiting for the runs in progress, to stop: {error}")

    def _stop(self) -> None:
        try:
            with self._changed:
                self._is_stopping = True
                self._recorder.simulator.stop()
                for future in filter(None, self._running.values()):
                    with suppress(Exception):  # The cluster may have gone already.
                        future.cancel()
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._running, _STOPPING_SECONDS)
        finally:
            with self._changed:
                self._is_closed = True
