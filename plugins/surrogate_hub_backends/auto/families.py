"""The families of GP that `auto` tries, each with a member for every fold."""

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.folds import LEAST_SETTINGS
from surrogate_hub.threads import INTERPRETED_BELOW, parallel_map
from surrogate_hub_backends.auto.builder import EnsembleBuilder, Optimum
from surrogate_hub_backends.auto.members import Candidate
from surrogate_hub_backends.auto.weighing import Family

# With this many units for each parameter, leave-one-out no longer flatters a plain GP.
_AMPLE_UNITS = 15
# Below this many units, a plain GP's folds differ enough to be worth keeping beside the whole.
_FOLDS_AGREE, _WHOLE_SHARE = 40, 0.4
_LEAST_FOR_FEATURES = 15
# An error this far below the output's spread leaves features nothing to gain.
_ALREADY_EXACT = 1e-5
# Feature models are validated one at a time, but used together, which is about this much better.
_GAIN_FROM_AVERAGING = 1.1
_PROBES = 256
# Inputs per unit from which a regularised GP joins in, and its advantage at one per unit.
_LEAST_INPUTS_PER_UNIT, _REGULARISED_ADVANTAGE = 0.08, 0.25


def plain_family(
    builder: EnsembleBuilder, plain: Optimum, whole: Candidate, rng: np.random.Generator
) -> tuple[Family, list[Optimum]]:
    """Take a plain GP tuned on all folds. Return its family, and an optimum for each fold."""
    folds = builder.fold_count
    if folds < LEAST_SETTINGS or builder.units >= _AMPLE_UNITS * len(plain.point):
        return Family([], whole), [plain] * folds
    by_fold = [builder.retune_plain(plain, fold, rng) for fold in range(folds)]
    if (better := builder.improved(plain, by_fold)) is not None:
        whole = builder.plain_candidate(better)
    members = [builder.plain_candidate(each) for each in by_fold]
    return Family(members, whole, whole_share=_whole_share(builder)), by_fold


def _whole_share(builder: EnsembleBuilder) -> float:
    return 1.0 if builder.units >= _FOLDS_AGREE or builder.coarse else _WHOLE_SHARE


def feature_family(
    builder: EnsembleBuilder,
    starts: list[list[Optimum]],
    plains: list[Candidate],
    rng: np.random.Generator,
) -> Family | None:
    """Tune one feature model for each fold, from that fold's optimum of the likeliest plain GP."""
    settings, y = builder.settings, builder.runs.y[builder.validation_rows]
    leader = int(builder.likelihoods(plains).argmax())
    error = np.abs(y - plains[leader].left_out.mean).mean()
    if len(settings) < _LEAST_FOR_FEATURES or error <= _ALREADY_EXACT * y.std():
        return None
    streams = rng.spawn(builder.fold_count)

    def tuned(fold: int) -> Candidate:
        return builder.feature_candidate(starts[leader][fold], fold, streams[fold])

    threaded = len(settings) >= INTERPRETED_BELOW
    by_fold = parallel_map(tuned, range(builder.fold_count), worthwhile=threaded)
    family = Family(by_fold, None, _GAIN_FROM_AVERAGING)
    if builder.coarse:
        return family._replace(reliability=_reliability(by_fold, plains[0], settings.x, rng))
    return family


def _reliability(
    members: list[Candidate], plain: Candidate, x: FloatArray, rng: np.random.Generator
) -> float:
    """Return a James-Stein factor on the members' departure from a plain GP between the levels.

    No held-out run lies there, so they are trusted only as far as they agree with each other.
    """
    probes = rng.uniform(x.min(axis=0), x.max(axis=0), (_PROBES, x.shape[1]))
    departures = np.array([each.posterior.predict_mean(probes) for each in members])
    departures -= plain.posterior.predict_mean(probes)
    scatter, shared = departures.var(axis=0, ddof=1).mean(), np.mean(departures.mean(axis=0) ** 2)
    return float(1 - scatter / shared) if scatter < shared else 0.0


def regularised_family(builder: EnsembleBuilder) -> Family | None:
    inputs_per_unit = builder.runs.x.shape[1] / builder.units
    wanted = inputs_per_unit > _LEAST_INPUTS_PER_UNIT and not builder.coarse
    if not wanted or builder.fold_count < LEAST_SETTINGS:
        return None
    *by_fold, whole = map(builder.regularised_candidate, [*range(builder.fold_count), None])
    advantage = 1 + _REGULARISED_ADVANTAGE * min(inputs_per_unit, 1)
    return Family(by_fold, whole, advantage, whole_share=_whole_share(builder))
