"""What a backend could change for the whole process, and what it could print."""

import io
import logging
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from surrogate_hub.errors import SurrogateWarning


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


def _read_numpy_generator() -> tuple[Any, ...]:
    name, key, *rest = np.random.get_state()  # noqa: NPY002
    return name, list(key), *rest


def _write_filters(filters: Any) -> None:
    warnings.filters[:] = filters  # type: ignore[index]


def _write_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


def _write_thread_count(pool: Any, count: int) -> None:
    """Also give up the sole right to set OpenBLAS, which threadpoolctl 3.8 gives to a setter."""
    release = getattr(pool, "clear_controlling_thread", lambda force: None)
    release(force=True)
    pool.set_num_threads(count)
    release(force=True)


def _settings() -> dict[str, _Setting]:
    root = logging.getLogger()
    found = {
        "NumPy's global generator": _Setting(_read_numpy_generator, np.random.set_state),
        "Python's global generator": _Setting(random.getstate, random.setstate),
        "the warning filters": _Setting(lambda: list(warnings.filters), _write_filters),
        "NumPy's error handling": _Setting(np.geterr, lambda old: np.seterr(**old)),
        "NumPy's print options": _Setting(
            np.get_printoptions, lambda old: np.set_printoptions(**old)
        ),
        "the environment variables": _Setting(lambda: dict(os.environ), _write_environment),
        "the working folder": _Setting(os.getcwd, os.chdir),
        "the root logger's level": _Setting(lambda: root.level, root.setLevel),
    }
    for pool in ThreadpoolController().lib_controllers:
        found[f"the thread count of {pool.filepath}"] = _Setting(
            pool.get_num_threads, partial(_write_thread_count, pool)
        )
    return found | _framework_settings(sys.modules.get("torch"), sys.modules.get("jax"))


def _framework_settings(torch: Any, jax: Any) -> dict[str, _Setting]:
    found = {}
    if torch is not None:
        found["PyTorch's global generator"] = _Setting(
            lambda: torch.get_rng_state().tolist(),
            lambda old: torch.set_rng_state(torch.tensor(old, dtype=torch.uint8)),
        )
        found["PyTorch's default dtype"] = _Setting(
            torch.get_default_dtype, torch.set_default_dtype
        )
        found["PyTorch's gradient mode"] = _Setting(torch.is_grad_enabled, torch.set_grad_enabled)
    if jax is not None:
        found["JAX's 64-bit mode"] = _Setting(
            lambda: jax.config.jax_enable_x64, lambda old: jax.config.update("jax_enable_x64", old)
        )
    return found


def changes_made_by(work: Callable[[], object]) -> list[str]:
    """Run `work`, undo what it changed for the whole process, and name those things."""
    # Hypothesis has just seeded these, which would hide a backend that seeds them likewise.
    random.random(), np.random.random()  # noqa: NPY002
    settings = _settings()
    before = {name: setting.read() for name, setting in settings.items()}
    try:
        work()
    finally:
        changed = [name for name, setting in settings.items() if setting.read() != before[name]]
        for name in changed:
            settings[name].write(before[name])
    return changed


def printed_by(work: Callable[[], object]) -> str:
    """Run `work`, and return what a user would have seen, apart from our own kind of warning."""
    text = io.StringIO()
    with TemporaryFile() as file, warnings.catch_warnings(record=True, action="always") as caught:
        # Python hides these from users by default.
        for hidden in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden)
        warnings.simplefilter("ignore", SurrogateWarning)
        with _diverted(1, file), _diverted(2, file), redirect_stdout(text), redirect_stderr(text):
            work()
        file.seek(0)
        compiled = file.read().decode(errors="replace")
    return text.getvalue() + compiled + "".join(repr(each.message) for each in caught or ())


@contextmanager
def _diverted(descriptor: int, file: Any) -> Iterator[None]:
    """Catch what compiled code writes, which passes by sys.stdout."""
    original = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(original, descriptor)
        os.close(original)


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the caller's warning filters out of the verdict, and prints out of the table."""
    with (
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="warn", under="ignore"),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        yield
