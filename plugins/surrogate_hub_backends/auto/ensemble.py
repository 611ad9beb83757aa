"""The posterior of `auto`: a weighted mixture of GPs, matched in its moments."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logsumexp

from surrogate_hub.arrays import FloatArray, IntArray, nonzero_ranges
from surrogate_hub.contract import Hyperparameters, Moments, NoiseField, State
from surrogate_hub.gp.data import TrainingData, exact_state, read_exact_state
from surrogate_hub.kernels import Kernel
from surrogate_hub.threads import serial_blas
from surrogate_hub_backends.auto.features import FeatureKernel
from surrogate_hub_backends.auto.members import Member, condition

# The fit's rounding moves an input by less than this share of its range.
_ROUNDING = 2.0**-28


def mixed(parts: Sequence[Moments], weights: FloatArray) -> Moments:
    """Return the moments of a mixture. Disagreement between members counts as lack of data."""
    means, latents, noises = np.array(parts).swapaxes(0, 1)
    mean = weights @ means
    return Moments(mean, weights @ (latents + (means - mean) ** 2), weights @ noises)


def _snapped(x: FloatArray, known: FloatArray) -> FloatArray:
    """Move rows onto any known row that they repeat, which the fit may have rounded."""
    ranges = nonzero_ranges(known)
    tree = KDTree((known - known[0]) / ranges)
    gaps, nearest = tree.query((x - known[0]) / ranges, p=np.inf, distance_upper_bound=_ROUNDING)
    repeats, snapped = np.isfinite(gaps), x.copy()
    snapped[repeats] = known[nearest[repeats]]
    return snapped


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Several GPs on the same runs, with their weights.

    Attributes:
        reference: What the best ordinary GP learned, which is easier to read than the features.
    """

    runs: TrainingData
    field: NoiseField | None
    members: Sequence[Member]
    posteriors: Sequence[Any]
    weights: FloatArray
    reference: Hyperparameters
    validation_rows: IntArray
    cross_validated: Moments

    @property
    def notes(self) -> dict[str, Any]:
        totals: Counter[str] = Counter()
        for member, weight in zip(self.members, self.weights, strict=True):
            totals[f"weight of {member.label}"] += weight
        notes = {name: f"{totals[name]:.2f}" for name in sorted(totals)}
        notes |= {"noise": "varying"} if self.field else {}
        return notes | {"kernel below is of": "best plain GP"}

    def predict(self, x: FloatArray) -> Moments:
        with serial_blas():
            return mixed([posterior.predict(x) for posterior in self.posteriors], self.weights)

    def predict_mean(self, x: FloatArray) -> FloatArray:
        return self.weights @ np.array([posterior.predict_mean(x) for posterior in self.posteriors])

    def _means_apart(self, x: FloatArray) -> FloatArray:
        means = np.array([posterior.predict_mean(x) for posterior in self.posteriors])
        return means - self.weights @ means

    def covariance(self, x: FloatArray) -> FloatArray:
        apart = self._means_apart(x) * np.sqrt(self.weights)[:, None]
        covariance = apart.T.dot(apart)
        for posterior, weight in zip(self.posteriors, self.weights, strict=True):
            own = posterior.covariance(x)
            covariance += np.multiply(own, weight, out=own)
        return covariance

    def gradients(self, x: FloatArray) -> Moments:
        slopes = np.array([posterior.gradients(x) for posterior in self.posteriors])
        slopes[:, 1] += 2 * self._means_apart(x)[:, :, None] * slopes[:, 0]
        return Moments(*np.tensordot(self.weights, slopes, 1))

    def leave_one_out(self) -> Moments:
        return mixed([posterior.leave_one_out() for posterior in self.posteriors], self.weights)

    def held_out(self) -> tuple[IntArray, Moments]:
        return self.validation_rows.copy(), Moments(*np.array(self.cross_validated))

    def log_likelihood(self) -> float:
        return float(logsumexp([each.log_likelihood() for each in self.posteriors], b=self.weights))

    def hyperparameters(self) -> Hyperparameters:
        return self.reference._replace(mean=self.reference.mean.copy())

    def condition(
        self, x: FloatArray, y: FloatArray, noise_variance: FloatArray | None = None
    ) -> "Ensemble":
        x = _snapped(x, self.runs.x)
        posteriors = [each.condition(x, y, noise_variance) for each in self.posteriors]
        runs = self.runs.extended(x, y, noise_variance, self.field)
        return replace(self, runs=runs, posteriors=posteriors)

    def state(self) -> State:
        shared = exact_state(self.runs, self.reference, self.field)
        kernels = dict(shared.kernels)
        members: list[dict[str, Any]] = []
        for index, (label, kernel, noise, local, inflation) in enumerate(self.members):
            members.append({"label": label, "noise": noise, "local": local, "inflation": inflation})
            if isinstance(kernel, FeatureKernel):
                members[-1]["features"] = kernel.to_json()
            else:
                assert isinstance(kernel, Kernel)
                kernels[f"member {index}"] = kernel
        own = {
            "weights": self.weights,
            "judged": self.validation_rows,
            "judgement": np.array(self.cross_validated),
        }
        return State({**shared.arrays, **own}, {**shared.settings, "members": members}, kernels)

    @classmethod
    def from_state(cls, state: State) -> "Ensemble":
        runs, reference, field = read_exact_state(state)
        members = [
            Member(
                saved["label"],
                FeatureKernel.from_json(saved["features"])
                if "features" in saved
                else state.kernels[f"member {index}"].bind(runs.x.shape[1]),
                saved["noise"],
                saved["local"],
                saved.get("inflation"),  # No version 1 file has one.
            )
            for index, saved in enumerate(state.settings["members"])
        ]
        posteriors = [condition(member, runs, len(reference.mean), field) for member in members]
        weights, rows, moments = (state.arrays[k] for k in ("weights", "judged", "judgement"))
        return cls(runs, field, members, posteriors, weights, reference, rows, Moments(*moments))
