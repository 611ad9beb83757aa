"""The GPs that `auto` averages: each is tuned on some of the runs, and conditioned on all."""

from typing import Any, NamedTuple

from surrogate_hub.contract import Moments, NoiseField
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.kernels import Covariance
from surrogate_hub_backends.auto.features import FeatureKernel
from surrogate_hub_backends.auto.universal import UniversalPosterior
from surrogate_hub_backends.vecchia.posterior import VecchiaPosterior


class Member(NamedTuple):
    """A tuned GP.

    Attributes:
        noise: The noise variance, or None where the runs bring their own.
        local: Whether it predicts from nearest neighbours.
        inflation: That of its UniversalPosterior, or None if the mean's error is not counted.
    """

    label: str
    kernel: Covariance
    noise: float | None
    local: bool = False
    inflation: float | None = None


class Candidate(NamedTuple):
    """A member, its posterior on all runs, and its predictions of validation rows left out."""

    member: Member
    posterior: Any
    left_out: Moments


def condition(member: Member, runs: TrainingData, mean_terms: int, field: NoiseField | None) -> Any:
    kernel, noise = member.kernel, member.noise
    if member.local:
        place = kernel.place if isinstance(kernel, FeatureKernel) else None
        return VecchiaPosterior(runs, kernel, noise, mean_terms, field, place=place)
    if member.inflation is None:
        return ExactPosterior(runs, kernel, noise, mean_terms, field)
    posterior = UniversalPosterior(runs, kernel, noise, mean_terms, field)
    posterior.inflation = member.inflation
    return posterior
