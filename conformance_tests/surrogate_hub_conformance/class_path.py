"""A class as the command names it: module:Class or file.py:Class."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from surrogate_hub.errors import BackendError


def import_class(text: str) -> type:
    """Import as Python would if it were started here, or on that file."""
    where, _, name = text.rpartition(":")
    is_file = where.endswith(".py")
    sys.path.insert(0, folder := str(Path(where).resolve().parent if is_file else Path.cwd()))
    try:
        found = attrgetter(name)(_run_file(Path(where)) if is_file else import_module(where))
    except Exception as error:
        raise BackendError(f"Cannot import {text}: {type(error).__name__}: {error}.") from error
    finally:
        sys.path.append(sys.path.pop(sys.path.index(folder)))  # Its methods may import later.
    if not isinstance(found, type):
        raise BackendError(f"{text} is not a class.")
    return found


def _run_file(path: Path) -> ModuleType:
    name = f"_checked_{path.stem}" if path.stem in sys.modules else path.stem
    spec = spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def path_of(backend: type) -> str:
    file = getattr(sys.modules.get(backend.__module__), "__file__", None)
    is_top_level = file is not None and "." not in backend.__module__
    return f"{file if is_top_level else backend.__module__}:{backend.__qualname__}"
