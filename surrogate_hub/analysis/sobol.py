"""Sobol indices of a model's response, with the sampling error and the model's own error apart."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from surrogate_hub.analysis import sampling
from surrogate_hub.analysis.independence import dependent_inputs
from surrogate_hub.arguments import check_probability, read_count, read_seed
from surrogate_hub.arrays import FloatArray, is_constant
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.memory import require_memory
from surrogate_hub.model.model import Model
from surrogate_hub.model.options import read_log
from surrogate_hub.model.parallel import fits_side_by_side
from surrogate_hub.progress import progress_bar
from surrogate_hub.seeds import stream
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.sequences import unit_points
from surrogate_hub.text import format_table, listing, printable, quote
from surrogate_hub.threads import parallel_map

# Consecutive parts of a Sobol sequence are each evenly spread, which a bootstrap would ignore.
_PARTS = 8
_LEAST_JOINT_ROWS = 16
KINDS = ("first", "total")


class Interval(NamedTuple):
    lower: FloatArray
    upper: FloatArray


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices:
    """Shares of the variance: (inputs,) if y was one-dimensional, and otherwise (inputs, outputs).

    Attributes:
        first: What each input explains alone.
        total: What it explains with its interactions.
        first_sampling, total_sampling: Intervals for the error of the finite sample.
        first_surrogate, total_surrogate: Intervals for the model's own error; None without draws.
        log: For each output, whether these are the indices of its logarithm.
        notes: Reasons to trust them less.
        space: The values that the inputs took; `space.describe()` gives them in words.
        outputs: The outputs' names.
        level, samples: The intervals' probability, and the number of base points.
    """

    space: InputSpace
    outputs: tuple[str, ...]
    log: tuple[bool, ...]
    level: float
    samples: int
    notes: tuple[str, ...]
    first: FloatArray
    total: FloatArray
    first_sampling: Interval
    total_sampling: Interval
    first_surrogate: Interval | None
    total_surrogate: Interval | None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The inputs' names."""
        return self.space.schema.names

    @property
    def first_interval(self) -> Interval:
        """The interval for both errors together."""
        return _combined(self.first, self.first_sampling, self.first_surrogate)

    @property
    def total_interval(self) -> Interval:
        """The interval for both errors together."""
        return _combined(self.total, self.total_sampling, self.total_surrogate)

    def of_output(self, j: int) -> dict[str, FloatArray]:
        """Return one output's (inputs,) arrays, under names such as "first_sampling_lower"."""
        found = {}
        for kind in KINDS:
            found[kind] = getattr(self, kind)
            for error in ("sampling", "surrogate"):
                if (interval := getattr(self, f"{kind}_{error}")) is not None:
                    found |= {f"{kind}_{error}_{e}": v for e, v in interval._asdict().items()}
        return {name: each.reshape(len(self.inputs), -1)[:, j] for name, each in found.items()}

    def ranking(self, j: int) -> list[int]:
        """Return the inputs' positions, the largest total index first."""
        return np.argsort(-self.of_output(j)["total"], kind="stable").tolist()

    def columns(self) -> dict[str, Any]:
        """Return a table with a row for each output and input."""
        each = [self.of_output(j) for j in range(len(self.outputs))]
        return {
            "output": np.repeat(np.array(self.outputs, object), len(self.inputs)),
            "input": np.tile(np.array(self.inputs, object), len(self.outputs)),
        } | {name: np.concatenate([part[name] for part in each]) for name in each[0]}

    def to_frame(self) -> Any:
        """Return `columns` as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def table(self, j: int) -> tuple[list[str], list[list[str]]]:
        """Return a header and rows of text for one output, in the order of `ranking`."""
        found, header, columns = self.of_output(j), ["input"], [list(self.inputs)]
        for kind in KINDS:
            header.append(kind)
            columns.append([f"{value:.3f}" for value in found[kind]])
            for error in ("sampling", "surrogate"):
                if f"{kind}_{error}_lower" in found:
                    ends = (found[f"{kind}_{error}_{end}"] for end in Interval._fields)
                    header.append(error)
                    columns.append([f"{a:.3f} to {b:.3f}" for a, b in zip(*ends, strict=True)])
        return header, [[column[i] for column in columns] for i in self.ranking(j)]

    def __repr__(self) -> str:
        blocks = [
            printable(f"Sobol indices of {'the log of ' * logged}{name}")
            + f", with {100 * self.level:g}% intervals\n{format_table(*self.table(j))}"
            for j, (name, logged) in enumerate(zip(self.outputs, self.log, strict=True))
        ]
        return "\n\n".join(blocks)


def sobol(
    model: Model,
    bounds: Any = None,
    *,
    log: Any = False,
    samples: int = 8192,
    draws: int = 200,
    joint_points: int = 1536,
    level: float = 0.95,
    seed: int | None = 0,
    progress: bool | None = None,
) -> SobolIndices:
    """Estimate how much of each output's variance each input explains.

    Args:
        bounds: (low, high) pairs, levels or SciPy distributions, in order or by name.
            An input that is left out ranges as the training runs do.
        log: The outputs whose logarithm to analyse, by name or position; True for all.
        samples: Base points, rounded up to a power of two. Each takes inputs + 2 predictions.
        draws: Posterior functions for the model's own error; 0 to do without.
        joint_points: The most points at which those are drawn. More narrow that interval.
    """
    space = sampling.read_space(model, bounds)
    indices = estimate(model, space, log, samples, draws, joint_points, level, seed, progress)
    for note in indices.notes:
        warnings.warn(note, SurrogateWarning, stacklevel=2)
    return indices


def estimate(
    model: Model,
    space: InputSpace,
    log: Any,
    samples: int,
    draws: int,
    joint_points: int,
    level: float,
    seed: int | None,
    progress: bool | None,
) -> SobolIndices:
    """Do the work of `sobol`, without warnings."""
    if None in (chosen := read_log(log, model.outputs)):
        raise SurrogateError("log must be True, False or a list of outputs, not 'auto'.")
    logs, root = tuple(map(bool, chosen)), read_seed(seed)
    samples = 1 << (read_count("samples", samples, 8 * _PARTS) - 1).bit_length()
    draws = read_count("draws, unless 0,", draws, 20) if draws != 0 else 0
    check_probability("level", level)
    d, outputs = len(model.inputs), range(len(model.outputs))
    joint_rows = read_count("joint_points", joint_points, 1) // (d + 2)
    require_memory(80 * (d + 2) * samples, f"Sobol indices from {samples:,} samples", "Use fewer.")

    def pair(count: int, key: int) -> FloatArray:
        unit = unit_points(count, 2 * d, stream(root, 0, key))
        return np.array([space.at(unit[:, :d]), space.at(unit[:, d:])])

    base = pair(samples, 0)
    drawing = draws > 0 and sampling.can_draw(model)
    joint = pair(max(joint_rows, _LEAST_JOINT_ROWS), 1) if drawing else None

    def of_output(j: int) -> FloatArray:
        response = _Response(model, j, logs[j])
        found = _sampled(response, base, level)
        if joint is not None:
            # Both ways: a drawn function gains interactions from the error, and so may the fit.
            changes = np.abs(_changes(response, joint, draws, stream(root, 1, j)))
            found = np.array([*found, np.quantile(changes, level, axis=0)])
        advance()
        return found

    with progress_bar("Sobol indices", len(outputs), progress) as advance:
        by_output = parallel_map(
            of_output, outputs, worthwhile=fits_side_by_side(model.recipe, model.runs)
        )
    values, reach, *own_reach = model.stacked(by_output)
    notes = _notes(model, space, values, lacks_draws=draws > 0 and not drawing)
    own = _intervals(values, own_reach[0]) if drawing else [None, None]
    return SobolIndices(
        space,
        model.outputs,
        logs,
        level,
        samples,
        tuple(notes),
        *values.clip(0, 1),
        *_intervals(values, reach),
        *own,
    )


class _Response(NamedTuple):
    """One output's median, on the scale whose variance is shared out."""

    model: Model
    j: int
    log: bool

    def at(self, x: FloatArray) -> FloatArray:
        medians = sampling.medians(self.model, self.j, x)
        if self.log and medians.min() <= 0:
            raise SurrogateError(
                f"The model predicts {medians.min():.3g} for {quote(self.model.outputs[self.j])}, "
                "which has no logarithm. Fit that output with the log, or analyse it without."
            )
        return np.log(medians) if self.log else medians

    def drawn(self, x: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        values = sampling.functions(self.model, self.j, x, count, rng)
        # A draw may dip below zero.
        return np.log(np.maximum(values, 1e-3 * np.exp(self.at(x)))) if self.log else values


def _blocks(base: FloatArray) -> Iterator[FloatArray]:
    """Yield the rows A and B, then A with each input in turn taken from B."""
    a, b = base
    yield from base
    for taken in np.eye(a.shape[1], dtype=bool):
        yield np.where(taken, b, a)


def _indices(values: FloatArray) -> FloatArray:
    """Return (..., 2, inputs) first-order and total indices from (..., inputs + 2, rows) values.

    Saltelli et al. (2010), table 2, (b) and (f).
    """
    values = values - values[..., :2, :].mean(axis=(-2, -1), keepdims=True)
    values /= np.abs(values).max() or 1.0  # The squares could overflow.
    a, b = values[..., :1, :], values[..., 1:2, :]
    steps, variance = values[..., 2:, :] - a, np.mean(a * a + b * b, axis=-1, keepdims=True) / 2
    parts = np.stack([np.mean(b * steps, axis=-1), np.mean(steps**2, axis=-1) / 2], axis=-2)
    return np.divide(parts, variance, np.zeros(parts.shape), where=variance > 0)


def _sampled(response: _Response, base: FloatArray, level: float) -> FloatArray:
    """Return the (2, inputs) indices, and their intervals' half widths by a jackknife of parts."""
    values = np.array([response.at(rows) for rows in _blocks(base)])
    if is_constant(values.ravel()):
        return np.zeros((2, 2, base.shape[2]))
    part = np.repeat(np.arange(_PARTS), base.shape[1] // _PARTS)
    without = [_indices(values[:, part != left_out]) for left_out in range(_PARTS)]
    error = np.std(without, axis=0) * np.sqrt(_PARTS - 1)
    return np.array([_indices(values), stdtrit(_PARTS - 1, (1 + level) / 2) * error])


def _changes(
    response: _Response, base: FloatArray, draws: int, rng: np.random.Generator
) -> FloatArray:
    """Return (draws, 2, inputs): how far each posterior function's indices lie from the median's.

    A function is one joint draw over all the blocks. The median is taken at the same points, so
    most of their sampling error cancels, and what is left only widens the spread.
    """
    rows, shape = np.concatenate(list(_blocks(base))), (base.shape[2] + 2, base.shape[1])
    if is_constant(rows).all():
        return np.zeros((draws, 2, base.shape[2]))
    drawn = response.drawn(rows, draws, rng).reshape(draws, *shape)
    return _indices(drawn) - _indices(response.at(rows).reshape(shape))


def _intervals(values: FloatArray, reach: FloatArray) -> list[Any]:
    """Return the first-order and the total interval, around values that lie within [0, 1]."""
    ends = values.clip(0, 1) + np.array([-reach, reach])
    return [Interval(*each) for each in ends.clip(0, 1).swapaxes(0, 1)]


def _combined(value: FloatArray, sampled: Interval, own: Interval | None) -> Interval:
    if own is None:
        return sampled
    below, above = (np.hypot(a - value, b - value) for a, b in zip(sampled, own, strict=True))
    return Interval((value - below).clip(0, 1), (value + above).clip(0, 1))


def _notes(model: Model, space: InputSpace, values: FloatArray, lacks_draws: bool) -> list[str]:
    notes = sampling.extrapolation_notes(model, space)
    if dependent := dependent_inputs(model):
        notes.append(
            f"In the training runs, other inputs largely determine {listing(dependent)}. Sobol "
            "indices take strongly dependent inputs as independent, so they rest on combinations "
            "that were never run."
        )
    if lacks_draws:
        notes.append(
            f"The backend {model.backend!r} cannot draw whole functions, so the intervals show "
            "the sampling error only, and not the model's own."
        )
    by_output = values.reshape(-1, len(model.outputs)).T
    if flat := [
        name for name, each in zip(model.outputs, by_output, strict=True) if not each.any()
    ]:
        notes.append(f"The prediction of {listing(flat)} does not vary, so every index is 0.")
    return notes
