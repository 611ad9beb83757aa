"""A description as an FMU: FMI 2.0, for model exchange and co-simulation, around the C file."""

import io
import os
import shlex
import shutil
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID

from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.export.c_source import c_source
from surrogate_hub.export.description import Description
from surrogate_hub.export.templates import rendered
from surrogate_hub.text import printable

_PLATFORMS = {"linux": ("linux", "so"), "darwin": ("darwin", "dylib"), "win32": ("win", "dll")}


class _NotCompiled(Exception):
    pass


def _compiled(source: bytes, name: str) -> tuple[str, bytes]:
    """Return the shared library, and its place in the FMU."""
    named = shlex.split(os.environ.get("CC", ""), posix=os.name != "nt")
    candidates = [named] if named else [["cc"], ["gcc"], ["clang"]]
    compiler = next((each for each in candidates if shutil.which(each[0])), None)
    if compiler is None or sys.platform not in _PLATFORMS:
        raise _NotCompiled("no C compiler was found (name one in the variable CC)")
    system, suffix = _PLATFORMS[sys.platform]
    with TemporaryDirectory() as folder:
        Path(folder, "all.c").write_bytes(source)
        flags = ["-std=c99", "-O2", "-shared", *["-fPIC"] * (os.name != "nt")]
        library = Path(folder, f"{name}.{suffix}")
        command = [*compiler, *flags, str(Path(folder, "all.c")), "-o", str(library), "-lm"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode or not library.exists():
            said = done.stderr.strip().partition("\n")[0]
            raise _NotCompiled(f"the compiler {compiler[0]} failed ({said})")
        bits = 64 if sys.maxsize > 2**32 else 32
        return f"binaries/{system}{bits}/{library.name}", library.read_bytes()


def _distinct(names: Iterable[str]) -> list[str]:
    """FMI wants names that differ, and XML cannot hold control characters."""
    found: dict[str, None] = {}
    for name in map(printable, names):
        while name in found or not name:
            name += "_"
        found[name] = None
    return [*found]


def fmu(description: Description, name: str, uncertainty: bool) -> bytes:
    if uncertainty:
        raise SurrogateError("An FMU returns only the medians. For the std, export .onnx or .c.")
    model, inputs = c_source(description, name, False), description.inputs
    guid = f"{{{UUID(bytes=sha256(model).digest()[:16])}}}"
    values = {"name": name, "guid": guid, "inputs": inputs}
    source = model + rendered("fmi.c", {}, **values)
    files = {f"sources/{name}.c": source}
    try:
        files.update([_compiled(source, name)])
    except _NotCompiled as reason:
        message = f"This is a source FMU, which its importer must compile: {reason}."
        warnings.warn(message, SurrogateWarning, stacklevel=4)
    files["modelDescription.xml"] = rendered(
        "modelDescription.xml",
        {"distinct": _distinct},
        **values,
        names=_distinct([*(each.name for each in inputs), *description.outputs]),
        has_binary=len(files) > 1,
    )
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for path, content in sorted(files.items()):
            entry = zipfile.ZipInfo(path)  # With no date, the same model gives the same file.
            entry.external_attr = 0o644 << 16
            opened.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return archive.getvalue()
