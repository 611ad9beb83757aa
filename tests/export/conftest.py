import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from samples import mixed_frames

import surrogate_hub as sh

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


@pytest.fixture(scope="session")
def awkward():
    """A model whose names and levels would end a string, a comment or an element."""
    x, y = mixed_frames(45)
    x.columns = ['p */ "\\ ??/ %n', "</script><b>gap</b>", "合金 & <!--"]
    y.columns = ["{{ cost }} ]]> '", "время\x07"]
    x[x.columns[2]] = x.iloc[:, 2].map({"brass": '"; x', "iron": "<i>", "zinc": "цинк"})
    return sh.fit(x, y, backend="numpy", log=[y.columns[1]], log_inputs=[x.columns[0]])


class Compiled:
    """An exported C file, as a shared library."""

    def __init__(self, model, folder, optimise, **options):
        model.export(folder / "wing.c", **options)
        command = ["cc", *STRICT, optimise, "-shared", "-fPIC", "wing.c", "-o", "wing.so", "-lm"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        self.library, self.outputs = ctypes.CDLL(folder / "wing.so"), len(model.outputs)

    def call(self, function, x, results):
        """Return each row's status, and the (results, m, outputs) values."""
        values, own = np.empty((len(x), results, self.outputs)), getattr(self.library, function)
        own.argtypes = [np.ctypeslib.ndpointer(float, flags="C")] * (1 + results)
        rows = zip(np.ascontiguousarray(x), values, strict=True)
        return np.array([own(row, *out) for row, out in rows]), values.swapaxes(0, 1)

    def array(self, name, kind, count):
        return list((kind * count).in_dll(self.library, name))


@pytest.fixture
def compiled(tmp_path):
    if shutil.which("cc") is None:
        pytest.skip("needs a C compiler")
    return lambda model, optimise="-O0", **options: Compiled(model, tmp_path, optimise, **options)


@pytest.fixture
def in_onnx(tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

    def session(model, **options):
        model.export(path := tmp_path / "model.onnx", **options)
        onnx.checker.check_model(path, full_check=True)
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = 1
        return runtime.InferenceSession(path, settings)

    return session
