"""A progress bar that appears only once the work has taken a while."""

import sys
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
    with _bar(label, total) as bar:
        yield bar.update


@contextmanager
def run_progress(done: int, total: int, show: bool | None) -> Iterator[Callable[[int, str], None]]:
    """Yield a function that takes the number of runs done and the news, or "" to clear the line.

    Where no one watches, as in a batch job's log, there is a line each time that number changes.
    """
    if not (_is_watched() if show is None else show):
        yield lambda *_: None
    elif _is_watched():
        with _bar("Runs", total) as bar:

            def redraw(count: int, news: str) -> None:
                bar.n = count
                bar.set_postfix_str(news, refresh=False)
                bar.update(0) if news else bar.clear()

            yield redraw
    else:

        def write(count: int, news: str) -> None:
            nonlocal done
            if news and count != done:
                print(f"Runs: {count}/{total} done, {news}", file=sys.stderr, flush=True)
                done = count

        yield write


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def _bar(label: str, total: int) -> Iterator[Any]:
    from tqdm import tqdm

    finished = threading.Event()
    layout = "{desc}: {n}/{total} |{bar:20}| {elapsed}{postfix}"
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
