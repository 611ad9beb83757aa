"""The fitted model that users hold."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surrogate_hub.arguments import read_count, read_seed
from surrogate_hub.arrays import BoolArray, FloatArray, spans
from surrogate_hub.contract import Capability
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.memory import require_memory
from surrogate_hub.model import joint
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.options import PER_ROW, Options, need
from surrogate_hub.model.output import Normal, OutputModel
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.model.ranges import TrainingRange
from surrogate_hub.model.runs import Runs, noise_by_output, row_variances
from surrogate_hub.model.stages import fit_with_stages
from surrogate_hub.model.summary import describe_output, summarise
from surrogate_hub.seeds import stream
from surrogate_hub.tables import InputSchema, read_outputs
from surrogate_hub.tables.matching import match_columns

_CHUNK_ROWS = 16_384


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model of every output. Immutable; everything is in the user's units.

    Results have a last axis over the outputs, unless y was one-dimensional.

    Attributes:
        outputs: The outputs' names.
        seed: The seed of the fit.
    """

    encoding: Encoding
    outputs: tuple[str, ...]
    is_vector: bool
    options: tuple[Options, ...]
    seed: int
    runs: Runs
    parts: tuple[OutputModel, ...]

    @property
    def schema(self) -> InputSchema:
        return self.encoding.schema

    @property
    def inputs(self) -> tuple[str, ...]:
        """The inputs' names."""
        return self.schema.names

    @property
    def backend(self) -> str:
        """The name of the backend that fitted it."""
        return self.options[0].backend

    @property
    def logged(self) -> tuple[bool, ...]:
        """For each output, whether it is modelled on the log scale."""
        return tuple(part.logged for part in self.parts)

    @property
    def failed_runs(self) -> dict[str, int]:
        """How many runs had no value, by output."""
        return dict(zip(self.outputs, np.isnan(self.runs.y).sum(axis=0).tolist(), strict=True))

    @property
    def log_likelihood(self) -> Any:
        """The log density of all the training runs, for each output."""
        totals = []
        for j, part in enumerate(self.parts):
            y = self.runs.of_output(j)[1]
            totals.append(part.log_likelihood(len(y)) - (np.log(y).sum() if part.logged else 0))
        return float(totals[0]) if self.is_vector else np.array(totals)

    @property
    def hyperparameters(self) -> dict[str, dict[str, Any]]:
        """What was learned, by output. For a logged output it is on the log scale."""
        need(self.parts[0].backend, Capability.HYPERPARAMETERS)
        described = (describe_output(part, self.encoding.labels) for part in self.parts)
        return dict(zip(self.outputs, described, strict=True))

    @property
    def native(self) -> Any:
        """The library's own fitted object, which works on scaled data; a list for several outputs.

        `parts[j].scaling` holds the shifts and scales.
        """
        objects = [getattr(part.posterior, "native", part.posterior) for part in self.parts]
        return objects[0] if self.is_vector else objects

    def summary(self) -> str:
        """Return a table, as text, of what was fitted and learned."""
        return summarise(self)

    def __repr__(self) -> str:
        return (
            f"<Model of {', '.join(self.outputs)}: {self.backend} backend, "
            f"{len(self.runs.x)} runs, {len(self.inputs)} inputs>"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its training rows, to exactly this path."""
        from surrogate_hub.model.files import save

        save(self, path)

    def predict(self, x: Any, *, noise: Any = None) -> Prediction:
        """Predict a new run at each row of x, whose noise variance `noise` gives if it is known."""
        rows, chunks = self._read_in_chunks(x)
        modelled = Normal(*np.empty((3, rows, len(self.parts))))
        far = np.zeros(len(self.encoding.labels), dtype=bool)
        for span, chunk in chunks:
            far |= self._range.outside(chunk, well=True).any(axis=0)
            for j, part in enumerate(self.parts):
                for whole, piece in zip(modelled, part.predict(chunk), strict=True):
                    whole[span, j] = piece
        if noise is not None:
            known = self._known_noise(noise, rows)
            np.sqrt(known, out=modelled.noise_std, where=~np.isnan(known))
        self._warn_of(far)
        return self._prediction(modelled, x.index if hasattr(x, "iloc") else None)

    def _known_noise(self, noise: Any, rows: int) -> FloatArray:
        """Return the (rows, outputs) variances of new runs, NaN where none is given."""
        known = row_variances(noise_by_output(noise, self.outputs), rows)
        for j, name in enumerate(self.outputs):
            if self.logged[j] and self.options[j].logged is None and (known[:, j] > 0).any():
                raise SurrogateError(
                    f"The fit chose the log scale for {name!r}, which changes the units of its "
                    "noise. To give the noise, fit with log=False (--no-auto-log) or, for a "
                    "variance of the logarithm, name the output in log= (--log)."
                )
        return known

    def _prediction(self, modelled: Normal, index: Any = None) -> Prediction:
        fits = index is not None and len(index) == len(modelled.location)
        return Prediction(
            modelled,
            self.outputs,
            self.logged,
            self.is_vector,
            index if fits else None,
            [p.tails for p in self.parts],
        )

    def predict_checked(self, x: FloatArray) -> Prediction:
        """Predict, without warnings, at rows that `schema.read` has returned."""
        encoded = self.encoding.expand(x)
        return self._prediction(
            Normal(*np.stack([p.predict(encoded) for p in self.parts], axis=-1))
        )

    def outside_range(self, x: Any) -> BoolArray:
        """Return (m, inputs): which values lie outside those of the training runs."""
        chunks = self._read_in_chunks(x)[1]
        return np.concatenate([self._range.by_input(self._range.outside(c)) for _, c in chunks])

    def far_inputs(self, x: FloatArray) -> list[str]:
        """Name the inputs in which some checked row lies well outside the training runs."""
        far = self._range.outside(self.encoding.expand(x), well=True)
        return [self.inputs[i] for i in np.flatnonzero(self._range.by_input(far).any(axis=0))]

    def sample(self, x: Any, count: int = 1, *, seed: int | None = 0, noise: Any = False) -> Any:
        """Return (count, m) joint draws of the average response, or of new runs if `noise`.

        `noise` may also be known variances, as in `predict`.
        """
        count = read_count("count", count)
        rows, encoded = self._read(x)
        size = 8 * count * len(rows) * (2 * len(self.parts) + 3)
        require_memory(size, f"{count:,} draws at {len(rows):,} points", "Draw fewer.")
        is_switch = noise is None or isinstance(noise, bool | np.bool_)
        known, root = self._known_noise(None if is_switch else noise, len(rows)), read_seed(seed)
        noisy = not is_switch or bool(noise)
        return self.stacked(
            [
                joint.draws(part, encoded, count, stream(root, j), known[:, j] if noisy else None)
                for j, part in enumerate(self.parts)
            ]
        )

    def covariance(self, x: Any) -> FloatArray:
        """Return the (m, m) covariance of the average response; its diagonal is latent_std**2."""
        encoded = self._read(x)[1]
        return self.stacked([joint.covariance(part, encoded) for part in self.parts])

    def gradient(self, x: Any, of: str = "mean") -> FloatArray:
        """Return the (m, inputs) slopes of "mean", "median", "std" or "latent_std".

        A category has no slope, and gets NaN.
        """
        rows, encoded = self._read(x)
        numbers, slopes = self.encoding.is_number, []
        for part in self.parts:
            slope = np.full(rows.shape, np.nan)
            slope[:, self.encoding.inputs[numbers]] = joint.slope(part, encoded, of)[:, numbers]
            slope[:, self.encoding.logged] /= rows[:, self.encoding.logged]
            slopes.append(slope)
        return self.stacked(slopes)

    def leave_one_out(self) -> Prediction:
        """Predict each training run from the other settings; NaN where the run failed.

        The kernel and noise were tuned on all the runs, so this is optimistic.
        """
        modelled = np.full((3, *self.runs.y.shape), np.nan)
        for j, part in enumerate(self.parts):
            rows = ~np.isnan(self.runs.y[:, j])
            modelled[:, rows, j] = part.leave_one_out(self.encoding.expand(self.runs.x[rows]))
        return self._prediction(Normal(*modelled))

    def condition(self, x: Any, y: Any, *, noise: Any = None) -> "Model":
        """Return the model with further runs, keeping the kernel and noise that were learned.

        An output is fitted afresh only if it, or an input, was constant until now, or if
        a log that was chosen for it no longer applies.
        """
        given = noise_by_output(noise, self.outputs)
        for name, options, each in zip(self.outputs, self.options, given, strict=True):
            if (each is None) == (options.noise == PER_ROW):
                verb = "need" if each is None else "cannot take"
                raise SurrogateError(
                    f"New runs of {name!r} {verb} noise=: give it only if the fit had it per row."
                )
        asked = [options.logged for options in self.options]
        new = Runs.checked(self.schema.read(x), read_outputs(y, self.outputs), asked, given)
        runs, parts = self.runs.joined(new), []
        for j, (part, options) in enumerate(zip(self.parts, self.options, strict=True)):
            need(part.backend, Capability.CONDITIONING)
            all_x, all_y, all_noise = runs.of_output(j)
            new_x, new_y, new_noise = new.of_output(j)
            if not part.can_absorb(encoded := self.encoding.expand(all_x), all_y):
                part = fit_with_stages(options, encoded, all_y, all_noise, stream(self.seed, j))
            elif len(new_y):
                part = part.conditioned(self.encoding.expand(new_x), new_y, new_noise)
            parts.append(part)
        return replace(self, runs=runs, parts=tuple(parts))

    @cached_property
    def _range(self) -> TrainingRange:
        encoded = self.encoding.expand(self.runs.x)
        return TrainingRange(self.encoding, encoded, ~np.isnan(self.runs.y))

    def _warn_of(self, far: Any, stacklevel: int = 3) -> None:
        if far.any():
            marked = zip(self.inputs, self._range.by_input(far), strict=True)
            warnings.warn(
                "Predicting well outside the range of the training runs in "
                f"{', '.join(repr(name) for name, is_far in marked if is_far)}.",
                SurrogateWarning,
                stacklevel=stacklevel,
            )

    def _read(self, x: Any) -> tuple[FloatArray, FloatArray]:
        rows = self.schema.read(x)
        if not len(rows):
            raise SurrogateError("x has no rows.")
        encoded = self.encoding.expand(rows)
        self._warn_of(self._range.outside(encoded, well=True).any(axis=0), stacklevel=4)
        return rows, encoded

    def _read_in_chunks(self, x: Any) -> tuple[int, Iterator[tuple[slice, FloatArray]]]:
        """Return the number of rows, and the encoded rows a bounded number at a time."""
        if hasattr(x, "shape") and x.shape and x.shape[0] <= _CHUNK_ROWS:
            rows = self.schema.read(x)
            return len(rows), iter([(slice(None), self.encoding.expand(rows))])
        table = match_columns(x, self.inputs, self.schema.is_named, "x")
        table = replace(table, is_named=False, is_vector=False)  # Now in the inputs' order.
        chunks = spans(0, max(len(table), 1), _CHUNK_ROWS)
        return len(table), (
            (span, self.encoding.expand(self.schema.read(table.take(span)))) for span in chunks
        )

    def stacked(self, by_output: Any) -> Any:
        """Give results a last axis over the outputs, unless y was one-dimensional."""
        return by_output[0] if self.is_vector else np.stack(by_output, axis=-1)
