"""Tuning gradient-enhanced GPs, and weighing them by runs held out with their gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract import Hyperparameters, Moments, mean_terms
from surrogate_hub.folds import LEAST_SETTINGS, clusters_of_near_duplicates, split_into_folds
from surrogate_hub.gp.enhanced import EnhancedKernel, EnhancedPosterior, Observations, fit_enhanced
from surrogate_hub.gp.enhanced.radial import RadialTerm
from surrogate_hub.gp.enhanced.regularised import most_probable, radial_component
from surrogate_hub.kernels import RBF, Kernel, Matern52, Parameter
from surrogate_hub_backends.auto.enhanced.additive import additive_component
from surrogate_hub_backends.auto.enhanced.ensemble import EnhancedEnsemble
from surrogate_hub_backends.auto.ensemble import Ensemble
from surrogate_hub_backends.auto.members import Candidate, Member
from surrogate_hub_backends.auto.weighing import Family, weigh

# A factor of this size takes 1.2 GB, and a few seconds.
MOST_OBSERVATIONS = 12_000
_FOLD_STEPS = 2
_MOST_DIRECTIONS, _RUNS_PER_DIRECTION = 8, 3
# With fewer runs for each input, the values alone lose to any GP that learns the gradients' noise.
_RUNS_PER_INPUT = 2

# From the runs to tune on, and the values of a fit to all runs if there is one yet.
Tune = Callable[[Observations, FloatArray | None], EnhancedKernel]


def thinned(seen: Observations, rng: np.random.Generator) -> Observations:
    """Keep every value, and the gradients of as many runs as an exact GP can afford."""
    order, gradients = rng.permutation(len(seen.x)), seen.gradients.copy()
    counts = np.count_nonzero(~np.isnan(gradients), axis=1)[order].cumsum()
    room = (MOST_OBSERVATIONS - len(order)) * (len(order) <= MOST_OBSERVATIONS / 2)
    gradients[order[counts > room]] = np.nan
    return Observations(seen.runs, gradients)


@dataclass(frozen=True)
class EnhancedBuilder:
    """Makes the ensemble for one table. `groups` are of each run, if whole groups are held out."""

    seen: Observations
    kernel: Kernel | None
    mean: str
    noise: Parameter
    groups: IntArray | None
    rng: np.random.Generator

    @property
    def mean_terms(self) -> int:
        return mean_terms(self.mean, self.seen.x.shape[1])

    @cached_property
    def _units(self) -> IntArray:
        """What each run is held out with."""
        own = self.groups
        return clusters_of_near_duplicates(*self.seen.runs[:2]) if own is None else own

    @cached_property
    def _folds(self) -> IntArray:
        return split_into_folds(*self.seen.runs[:2], self.rng, self._units)

    @cached_property
    def _directions(self) -> int:
        """How many eigenvectors of the gradients' covariance get a lengthscale."""
        known = ~np.isnan(self.seen.gradients)
        runs, columns = known.any(axis=1).sum(), known.any(axis=0).sum()
        return int(min(_MOST_DIRECTIONS, runs // _RUNS_PER_DIRECTION, columns) * (columns > 1))

    def ensemble(self, fit_values: Callable[[], Ensemble]) -> EnhancedEnsemble:
        """Weigh a rough GP, a smooth one with additive terms, and what `fit_values` returns."""
        (n, d), has_slopes = self.seen.x.shape, len(self.seen) > len(self.seen.x)
        if self.kernel and has_slopes:
            return self._stated(self.kernel)
        ordinary = fit_values() if n >= _RUNS_PER_INPUT * d or not has_slopes else None
        rows = np.arange(n) if ordinary is None else ordinary.validation_rows
        tunes: dict[str, Tune] = {
            "Matern52 on gradients": partial(self._tune, "Matern52", False),
            "RBF + additive on gradients": partial(self._tune, "RBF", True),
        }
        found = [self._candidate(label, tune, rows) for label, tune in tunes.items() if has_slopes]
        if ordinary is not None:
            member = Member("values alone", ordinary.reference.kernel, None)
            found.append(Candidate(member, ordinary, ordinary.cross_validated))
        return self._weighed(found, rows, None if ordinary is None else ordinary.reference)

    def _stated(self, kernel: Kernel) -> EnhancedEnsemble:
        """Return the textbook GP with this kernel, with the held-out errors that calibrate it."""
        fit = partial(fit_enhanced, kernel=kernel, rng=self.rng, mean=self.mean, noise=self.noise)
        whole, rows = fit(self.seen), np.arange(len(self.seen.x))
        held_out = self._held_out(whole, lambda seen, _: fit(seen, starts=1).kernel, rows)
        member = Member("stated kernel on gradients", kernel, None)
        return self._weighed([Candidate(member, whole, held_out)], rows, whole.hyperparameters())

    def _tune(
        self, profile: str, is_additive: bool, seen: Observations, start: FloatArray | None
    ) -> EnhancedKernel:
        # A fold has as many directions as the whole, so that it can start from its values.
        components = [radial_component(seen, profile, self._directions)]
        if is_additive:
            components.append(additive_component(self.seen.x, seen))
        steps = {} if start is None else {"steps": _FOLD_STEPS}
        sample = seen.for_tuning(self.rng)
        return most_probable(sample, components, self.noise, self.mean_terms, start, **steps)

    def _candidate(self, label: str, tune: Tune, rows: IntArray) -> Candidate:
        whole = EnhancedPosterior(self.seen, tune(self.seen, None), self.mean_terms)
        member = Member(label, _by_input(whole.kernel), None)
        return Candidate(member, whole, self._held_out(whole, tune, rows))

    def _held_out(self, whole: EnhancedPosterior, tune: Tune, rows: IntArray) -> Moments:
        """Predict each row without its unit, by a kernel that was not tuned on its fold."""
        seen, folds = self.seen, self._folds
        is_ample = len(seen.x) >= 2 * len(seen.tuning_rows(self.rng))
        if is_ample or folds.max() + 1 < LEAST_SETTINGS:
            return whole.leave_groups_out(self._units, rows)
        moments = np.empty((3, len(rows)))
        for fold in np.unique(folds[rows]):
            kernel, held = tune(seen.take(folds != fold), whole.kernel.values), folds[rows] == fold
            posterior = EnhancedPosterior(seen, kernel, self.mean_terms)
            moments[:, held] = posterior.leave_groups_out(self._units, rows[held])
        return Moments(*moments)

    def _weighed(
        self, found: list[Candidate], rows: IntArray, reference: Hyperparameters | None = None
    ) -> EnhancedEnsemble:
        runs, families = self.seen.runs, [Family([], each) for each in found]
        units = len(np.unique(self._units))
        chosen, weights, held_out = weigh(families, runs.y[rows], self._folds[rows], units)
        members, posteriors, _ = zip(*chosen, strict=True)
        if reference is None:
            (member, first, _), is_own = found[0], runs.noise_variance is None
            noise = first.noise_variance if is_own else None
            reference = Hyperparameters(member.kernel, first.solution.mean, noise)
        return EnhancedEnsemble(runs, None, members, posteriors, weights, reference, rows, held_out)


def _by_input(kernel: EnhancedKernel) -> Kernel:
    """Return the kernel with one lengthscale for each input that is nearest to the radial term."""
    term, values = next(kernel.parts())
    assert isinstance(term, RadialTerm)
    lengths = 1 / np.linalg.norm(term.root(values), axis=0)
    plain = RBF() if term.profile == "RBF" else Matern52()
    return plain.bind(len(lengths)).fixed_at(np.r_[lengths, values[-1]])
