"""A progress bar that appears only once the work has taken a while."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 2.0


@contextmanager
def progress_bar(label: str, total: int, show: bool | None) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each finished part. `show` None means if someone watches."""
    if show is None:
        show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not show:
        yield lambda: None
        return

    from tqdm import tqdm

    finished = threading.Event()
    layout = "{desc}: {n}/{total} |{bar:20}| {elapsed}"
    with tqdm(
        desc=label, total=total, delay=_PATIENCE_SECONDS, miniters=0, leave=False, bar_format=layout
    ) as bar:

        def keep_the_clock_running() -> None:
            while not finished.wait(0.5):
                bar.update(0)

        clock = threading.Thread(target=keep_the_clock_running, daemon=True)
        clock.start()
        try:
            yield bar.update
        finally:
            finished.set()
            clock.join()
