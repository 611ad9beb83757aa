"""A progress bar that appears only once the work has taken a while."""

import sys
import textwrap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_PATIENCE_SECONDS = 2.0


@contextmanager
def progress_bar(label: str, total: int, show: bool | None) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each finished part. `show` None means if someone watches."""
    if not (_is_watched() if show is None else show):
        yield lambda: None
        return
    with _bar(label, total, "{desc}: {n}/{total} |{bar:20}| {elapsed}") as bar:
        yield bar.update


@contextmanager
def run_progress(done: int, total: int, show: bool | None) -> Iterator[Callable[[int, str], None]]:
    """Yield a function that takes the number of runs done and the news, or "" to clear the line.

    Where no one watches, as in a batch job's log, there is a line each time that number changes.
    """

    def line(count: int, news: str) -> str:
        return f"Runs: {count}/{total} done, {news}"

    if not (_is_watched() if show is None else show):
        yield lambda *_: None
    elif _is_watched():
        with _bar("", total, "{desc} |{bar}| {elapsed}") as bar:

            def redraw(count: int, news: str) -> None:
                # tqdm would cut a long line in the middle of a number.
                width = bar.ncols if (bar.ncols or 0) > 20 else 200
                bar.n, bar.desc = count, textwrap.shorten(line(count, news), width, placeholder="…")
                bar.update(0) if news else bar.clear()

            yield redraw
    else:

        def write(count: int, news: str) -> None:
            nonlocal done
            if news and count != done:
                print(line(count, news), file=sys.stderr, flush=True)
                done = count

        yield write


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def _bar(label: str, total: int, layout: str) -> Iterator[Any]:
    from tqdm import tqdm

    finished = threading.Event()
    with tqdm(
        desc=label, total=total, delay=_PATIENCE_SECONDS, miniters=0, leave=False, bar_format=layout
    ) as bar:

        def keep_the_clock_running() -> None:
            while not finished.wait(0.5):
                bar.update(0)

        clock = threading.Thread(target=keep_the_clock_running, daemon=True)
        clock.start()
        try:
            yield bar
        finally:
            finished.set()
            clock.join()
