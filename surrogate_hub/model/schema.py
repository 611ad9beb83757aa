"""The header of a model file, field by field, and the migrations from earlier formats.

A field is written only if it stands here. docs/model-files.md says what each means.
"""

from typing import Any, NotRequired, TypedDict

FORMAT = "surrogate-hub model"
FORMAT_VERSION = 2
KernelRecord = dict[str, Any]  # As `kernel_to_json` writes it.


class ParameterRecord(TypedDict):
    value: float | None
    bounds: list[float | None]
    fixed: bool


class OptionsRecord(TypedDict):
    backend: str
    kernel: KernelRecord | None
    mean: str | float | None
    noise: ParameterRecord | str | None
    log: bool | None
    calibrate: bool
    own: dict[str, Any]


class ScalingRecord(TypedDict):
    kept: list[int]
    x_shift: list[float]
    x_scale: list[float]
    y_shift: float
    y_scale: float
    amplitudes: list[int] | None


class LogRecord(TypedDict):
    shift: float
    sign: int


class FieldRecord(TypedDict):
    kernel: KernelRecord
    sites: list[list[float]]
    weights: list[float]
    offset: float


class CalibrationRecord(TypedDict):
    factor: float
    tails: float
    scales_noise: bool
    local: FieldRecord | None
    limits: list[float]
    ceiling: float | None


class StateRecord(TypedDict):
    arrays: list[str]
    settings: dict[str, Any]
    kernels: dict[str, KernelRecord]


class ModelRecord(TypedDict):
    backend: str
    package: str | None
    scaling: ScalingRecord
    log: LogRecord | None
    calibration: CalibrationRecord | None
    log_noise: "ModelRecord | None"
    state: NotRequired[StateRecord]
    constant_rows: NotRequired[int]


class OutputRecord(TypedDict):
    name: str
    options: OptionsRecord
    model: ModelRecord


class InputsRecord(TypedDict):
    names: list[str]
    levels: list[list[str] | None]
    is_named: bool


class Header(TypedDict):
    format: str
    format_version: int
    written_by: str
    inputs: InputsRecord
    log_inputs: list[int]
    is_vector: bool
    seed: int
    outputs: list[OutputRecord]


def record(kind: type, source: Any, **own: Any) -> Any:
    """Return the fields of `kind`, from `own` or else from the attributes of `source`."""
    return {
        name: own[name] if name in own else getattr(source, name) for name in kind.__annotations__
    }


def fields(kind: type, saved: Any, **own: Any) -> dict[str, Any]:
    """Return the fields of `kind`, from `own` or else from a saved record."""
    return {name: own[name] if name in own else saved[name] for name in kind.__annotations__}


def migrated(header: Any) -> Header:
    """Bring a header of any earlier format up to this one."""
    if header["format_version"] == 1:
        header.setdefault("log_inputs", [])
        for output in header["outputs"]:
            output["options"]["log"] = output["options"]["logged"]
            output["model"] = _from_version_1(output["model"])
    return header


def _from_version_1(model: Any) -> ModelRecord:
    calibration, log_noise = model.get("calibration"), model.get("log_noise")
    if calibration:
        calibration.setdefault("ceiling", None)
    new: ModelRecord = {
        "backend": model["backend"],
        "package": None,
        "scaling": model["scaling"],
        "log": {"shift": 0.0, "sign": 1} if model["logged"] else None,
        "calibration": calibration,
        "log_noise": log_noise and _from_version_1(log_noise),
    }
    if "flat_rows" in model:
        new["constant_rows"] = model["flat_rows"]
    else:
        new["state"] = fields(StateRecord, model)  # type: ignore[typeddict-item]
    return new
