"""Model files: an .npz of plain arrays and one JSON header. No pickle, and no code."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from surrogate_hub.atomic import replacing
from surrogate_hub.contract import Capability, NoiseField, State
from surrogate_hub.contract.registry import registry
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Custom, Kernel, Parameter, as_kernel
from surrogate_hub.kernels.catalogue import kernel_from_json, kernel_to_json
from surrogate_hub.memory import require_memory
from surrogate_hub.model.calibration import Calibration
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.flat import Flat
from surrogate_hub.model.model import Model
from surrogate_hub.model.options import Options, need
from surrogate_hub.model.output import OutputModel
from surrogate_hub.model.runs import Runs
from surrogate_hub.model.scaling import Scaling
from surrogate_hub.tables import InputSchema

FORMAT = "surrogate-hub model"
FORMAT_VERSION = 1
_PROBE_ROWS = 24
# What a file with the wrong contents can raise on its way to becoming a model.
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    arrays = {f"runs/{name}": array for name, array in vars(model.runs).items()}
    probe = model.encoding.expand(model.runs.x[:: -(-len(model.runs.x) // _PROBE_ROWS)])
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": version("surrogate-hub"),
        "inputs": model.schema.to_json(),
        "log_inputs": model.encoding.logged,
        "is_vector": model.is_vector,
        "seed": model.seed,
        "outputs": [
            {
                "name": name,
                "options": _write_options(model.options[j]),
                "model": _write_part(model.parts[j], str(j), probe, arrays),
            }
            for j, name in enumerate(model.outputs)
        ],
    }
    text = json.dumps(header, default=_plain)
    arrays["header"] = np.frombuffer(text.encode(), dtype=np.uint8)
    for name, array in arrays.items():
        if np.asarray(array).dtype.hasobject:
            raise SurrogateError(f"The backend {model.backend!r} put objects in its array {name}.")
    with replacing(path) as file:
        np.savez(file, **arrays)


def load(path: str | os.PathLike[str], *, kernel: Any = None) -> Model:
    """Open a model file. One with a custom kernel needs that `kernel`, or its function, again."""
    leaves = () if kernel is None else as_kernel(kernel).leaves()
    functions = [leaf.function for leaf in leaves if isinstance(leaf, Custom)]
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            model = _Reader(archive, functions).model(_checked_header(archive))
    except SurrogateError as error:
        raise type(error)(f"Cannot load {path}. {error}") from error
    except OSError as error:
        raise SurrogateError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise SurrogateError(
            f"{path} is truncated, damaged, or not a Surrogate Hub model file ({error!r})."
        ) from error
    used = model.options[0].kernel
    if kernel is not None and not (used and any(isinstance(k, Custom) for k in used.leaves())):
        raise SurrogateError(f"{path} has no custom kernel, so it takes no kernel=.")
    return model


def _checked_header(archive: Any) -> Any:
    """Return the header of an archive that is whole, fits in memory and is of a known format."""
    size = sum(member.file_size for member in archive.zip.infolist())
    require_memory(size, "Unpacking it", "It may be damaged.")
    # NumPy stops short of the checksum if damage has made an array's stated shape smaller.
    if damaged := archive.zip.testzip():
        raise ValueError(f"{damaged} fails its checksum")
    header = json.loads(archive["header"].tobytes()) if "header" in archive else None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("it has no model's header")
    if header["format_version"] > FORMAT_VERSION:
        raise SurrogateError(
            f"It has format version {header['format_version']}, newer than the "
            f"{FORMAT_VERSION} that this Surrogate Hub reads. Upgrade Surrogate Hub."
        )
    return header


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise SurrogateError(f"A model file holds numbers and text, and so cannot hold {value!r}.")


def _write_options(options: Options) -> dict[str, Any]:
    return vars(options) | {
        "kernel": options.kernel and kernel_to_json(options.kernel),
        "noise": asdict(options.noise) if isinstance(options.noise, Parameter) else options.noise,
    }


def _write_part(
    part: OutputModel, key: str, probe: np.ndarray, arrays: dict[str, np.ndarray]
) -> dict[str, Any]:
    written: dict[str, Any] = {"backend": part.backend, "scaling": vars(part.scaling)}
    written["logged"] = part.logged
    if (calibration := part.calibration) is not None:
        local = calibration.local and calibration.local._asdict()
        if local:
            local["kernel"] = kernel_to_json(local["kernel"])
        written["calibration"] = vars(calibration) | {"local": local}
    if part.log_noise is not None:
        written["log_noise"] = _write_part(part.log_noise, f"{key}/log_noise", probe, arrays)
    if isinstance(part.posterior, Flat):
        return written | {"flat_rows": part.posterior.rows}
    need(part.backend, Capability.SAVING)
    state: State = part.posterior.state()
    arrays |= {f"{key}/state/{name}": array for name, array in state.arrays.items()}
    for name, kernel in state.kernels.items():
        if any(isinstance(leaf, Custom) for leaf in kernel.leaves()):
            rows = arrays[f"{key}/probe"] = part.scaling.x(probe)
            arrays[f"{key}/covariances/{name}"] = kernel(rows)
    return written | {
        "backend": state.backend or part.backend,
        "arrays": list(state.arrays),
        "settings": dict(state.settings),
        "kernels": {name: kernel_to_json(kernel) for name, kernel in state.kernels.items()},
    }


class _Reader:
    def __init__(self, arrays: Mapping[str, np.ndarray], functions: list[Any]) -> None:
        self._arrays, self._functions = arrays, functions

    def model(self, header: Any) -> Model:
        outputs = header["outputs"]
        model = Model(
            Encoding(InputSchema.from_json(header["inputs"]), header.get("log_inputs", ())),
            tuple(str(output["name"]) for output in outputs),
            bool(header["is_vector"]),
            tuple(self._options(output["options"]) for output in outputs),
            int(header["seed"]),
            Runs(*(self._arrays[f"runs/{name}"] for name in ("x", "y", "noise"))),
            tuple(self._part(output["model"], str(j)) for j, output in enumerate(outputs)),
        )
        shape = (len(model.runs.x), len(outputs))
        if not model.runs.y.shape == model.runs.noise.shape == shape:
            raise ValueError("its arrays disagree in shape")
        # Parts that do not fit together fail here, and not at their first use.
        model.predict_checked(model.runs.x[:1]).columns()
        model.far_inputs(model.runs.x[:1])
        return model

    def _kernel(self, described: Any) -> Kernel:
        return kernel_from_json(described, iter(self._functions))

    def _options(self, saved: Any) -> Options:
        noise = Parameter(**saved["noise"]) if isinstance(saved["noise"], dict) else saved["noise"]
        kernel = saved["kernel"] and self._kernel(saved["kernel"])
        return Options(**saved | {"kernel": kernel, "noise": noise})

    def _part(self, saved: Any, key: str) -> OutputModel:
        per_column = {
            name: np.array(saved["scaling"][name], float) for name in ("x_shift", "x_scale")
        }
        scaling = Scaling(**saved["scaling"] | per_column)
        log_noise = saved.get("log_noise") and self._part(saved["log_noise"], f"{key}/log_noise")
        posterior = Flat(saved["flat_rows"]) if "flat_rows" in saved else self._restore(saved, key)
        calibration = saved.get("calibration") and self._calibration(saved["calibration"])
        logged = bool(saved["logged"])
        return OutputModel(saved["backend"], scaling, posterior, log_noise, logged, calibration)

    def _calibration(self, saved: Any) -> Calibration:
        if local := saved["local"]:
            arrays = np.array(local["sites"]), np.array(local["weights"])
            local = NoiseField(self._kernel(local["kernel"]), *arrays, local["offset"])
        return Calibration(**saved | {"local": local, "limits": tuple(saved["limits"])})

    def _restore(self, saved: Any, key: str) -> Any:
        kernels = {name: self._kernel(described) for name, described in saved["kernels"].items()}
        for name, kernel in kernels.items():
            if (stored := self._arrays.get(f"{key}/covariances/{name}")) is not None:
                error = np.abs(kernel(self._arrays[f"{key}/probe"]) - stored).max()
                if not error <= 1e-9 * np.abs(stored).max():
                    raise SurrogateError(
                        "The kernel passed to load gives other covariances than the one "
                        "that the model was saved with."
                    )
        arrays = {name: self._arrays[f"{key}/state/{name}"] for name in saved["arrays"]}
        backend = registry().find(saved["backend"]).load()
        return backend.restore(State(arrays, saved["settings"], kernels))
