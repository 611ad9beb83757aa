"""The posterior of `auto` on gradients: gradient-enhanced GPs, mixed with the ordinary ones."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Moments, State
from surrogate_hub.gp.data import exact_state, read_exact_state
from surrogate_hub.gp.enhanced import EnhancedKernel, EnhancedPosterior, Observations
from surrogate_hub.gp.enhanced.additive import AdditiveTerm
from surrogate_hub.gp.enhanced.radial import RadialTerm
from surrogate_hub_backends.auto.ensemble import Ensemble
from surrogate_hub_backends.auto.members import Member

_TERMS: dict[str, Any] = {kind.__name__: kind for kind in (RadialTerm, AdditiveTerm)}
_ORDINARY = "ordinary/"


@dataclass(frozen=True, eq=False)
class EnhancedEnsemble(Ensemble):
    """Each posterior is an `EnhancedPosterior`, or the `Ensemble` of the values alone."""

    @property
    def notes(self) -> dict[str, Any]:
        for index in np.argsort(-self.weights):
            if isinstance(heaviest := self.posteriors[index], EnhancedPosterior):
                shown = {"kernel below is of": self.members[int(self.weights.argmax())].label}
                return heaviest.notes | super().notes | shown
        return {"derivatives used": "none"} | self.posteriors[0].notes

    def condition(
        self,
        x: FloatArray,
        y: FloatArray,
        noise_variance: FloatArray | None = None,
        gradients: FloatArray | None = None,
    ) -> "EnhancedEnsemble":
        posteriors = [
            each.condition(x, y, noise_variance, gradients)
            if isinstance(each, EnhancedPosterior)
            else each.condition(x, y, noise_variance)
            for each in self.posteriors
        ]
        runs = self.runs.extended(x, y, noise_variance, None)
        return replace(self, runs=runs, posteriors=posteriors)

    def state(self) -> State:
        shared = exact_state(self.runs, self.reference)
        arrays = {**shared.arrays, "weights": self.weights, "shares": self.shares}
        arrays |= {"judged": self.validation_rows, "judgement": np.array(self.cross_validated)}
        kernels, members = dict(shared.kernels), []
        for member, posterior in zip(self.members, self.posteriors, strict=True):
            if isinstance(posterior, EnhancedPosterior):
                arrays["gradients"] = posterior.seen.gradients
                own = {"terms": list(map(_term_record, posterior.kernel.terms))}
                own["values"] = posterior.kernel.values.tolist()
            else:
                inner = posterior.state()
                arrays |= {_ORDINARY + name: each for name, each in inner.arrays.items()}
                kernels |= {_ORDINARY + name: each for name, each in inner.kernels.items()}
                own = {"ordinary": inner.settings}
            members.append({"label": member.label, **own})
        return State(arrays, {**shared.settings, "enhanced": members}, kernels)

    @classmethod
    def from_state(cls, state: State) -> "EnhancedEnsemble":
        (runs, reference, _), arrays = read_exact_state(state), state.arrays

        def restored(saved: Any) -> Any:
            if "ordinary" in saved:
                own = State(_ordinary(arrays), saved["ordinary"], _ordinary(state.kernels))
                return Ensemble.from_state(own)
            kernel = EnhancedKernel(list(map(_term, saved["terms"])), np.array(saved["values"]))
            seen = Observations(runs, arrays["gradients"])
            return EnhancedPosterior(seen, kernel, len(reference.mean))

        saved = state.settings["enhanced"]
        members = [Member(each["label"], reference.kernel, None) for each in saved]
        judged = arrays["judged"], Moments(*arrays["judgement"]), arrays["shares"]
        posteriors = list(map(restored, saved))
        return cls(runs, None, members, posteriors, arrays["weights"], reference, *judged)


def _ordinary(named: Any) -> dict[str, Any]:
    return {k.removeprefix(_ORDINARY): v for k, v in named.items() if k.startswith(_ORDINARY)}


def _term_record(term: Any) -> Any:
    own = {each.name: np.asarray(getattr(term, each.name)).tolist() for each in fields(term)}
    return type(term).__name__, own


def _term(saved: Any) -> Any:
    kind, own = saved
    return _TERMS[kind](**{k: np.array(v) if isinstance(v, list) else v for k, v in own.items()})
