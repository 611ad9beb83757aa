"""The global search: starts in separate basins, local descents, and steps in discrete inputs."""

import numpy as np

from surrogate_hub.analysis.optimum.problem import Problem
from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows
from surrogate_hub.space.marginals import Choice

_CANDIDATES_PER_START = 12
_MOST_ROUNDS, _MOST_CHANGES = 30, 2048
_JUMPS = np.array([1, 2, 5, 16])
_ROUGH, _RANDOM_MOVES = 1e-4, 256


def search(
    problem: Problem,
    references: FloatArray,
    starts: int,
    tolerance: float,
    rng: np.random.Generator,
) -> None:
    """Look for the best setting by each of the (k, goals) reference points."""
    chosen = [_leaders(problem, levels, starts) for levels in problem.levels(references)]
    own = references.repeat([*map(len, chosen)], axis=0)
    improve(problem, problem.rows[np.concatenate(chosen)], own, tolerance)
    visited: set[int] = set()
    is_category = [levels is not None for levels in problem.space.schema.levels]
    for _ in range(_MOST_ROUNDS * problem.has_steps):
        best = problem.levels(references).argmin(axis=1)
        reached, tried = problem.levels(references, best).diagonal(), []
        for place, reference in zip(best, references[:, None], strict=True):
            new = problem.add(moves(problem, problem.rows[[place] * (place not in visited)], rng))
            # A small move may look bad only until the continuous inputs have followed it.
            gaps = problem.space.positions(problem.rows[[place, *new]])
            gaps = np.where(is_category, 0.05 * (gaps[1:] != gaps[0]), abs(gaps[1:] - gaps[0]))
            orders = np.argsort([problem.levels(reference, new)[0], gaps.sum(axis=1)])
            tried.append(new[np.union1d(orders[0, :starts], orders[1, : 2 * starts])])
        visited.update(best)
        which = np.arange(len(best)).repeat([*map(len, tried)])
        rows = problem.rows[np.concatenate(tried)]
        problem.descend(rows, references[which], tolerance, to_beat=reached[which])
        if (
            not len(rows)
            or (problem.levels(references).min(axis=1) > reached - 10 * tolerance).all()
        ):
            return


def improve(problem: Problem, starts: FloatArray, references: FloatArray, tolerance: float) -> None:
    """Descend from the starts. Whole numbers are first left free, and then rounded."""
    if problem.ordered:
        starts = problem.descend(starts, references, _ROUGH, relaxed=True)
        for i in problem.ordered:
            starts[:, i] = problem.space.marginals[i].nearest(starts[:, i])
        starts = problem.space.repaired(starts)
        problem.add(starts)
    problem.descend(starts, references, tolerance)


def _leaders(problem: Problem, levels: FloatArray, count: int) -> IntArray:
    """Return good settings, first those that are better than their nearest neighbours."""
    from scipy.spatial.distance import cdist

    best = np.argsort(levels)[: _CANDIDATES_PER_START * count]
    unit = problem.space.positions(problem.rows[best])
    gaps = cdist(unit, unit)
    # The distance to the nearest better one is long for the top of each basin.
    isolation = np.where(np.tri(len(best), k=-1, dtype=bool), gaps, np.inf).min(axis=1)
    rank = np.arange(len(best)) / len(best)
    return best[np.argsort(-isolation / (0.3 + rank) ** 0.5)[:count]]


def moves(problem: Problem, parents: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return settings that differ from a parent in ways that a slope does not show."""
    space, found = problem.space, [parents[:0]]
    if not len(parents):
        return parents
    discrete = [i for i in problem.varied if i not in problem.continuous]
    for i in discrete:
        if isinstance(marginal := space.marginals[i], Choice):
            values = np.tile(marginal.at(marginal.grid()), (len(parents), 1))  # type: ignore[arg-type]
        else:
            values = (parents[:, [i]] + np.r_[_JUMPS, -_JUMPS]).clip(
                *marginal.at(problem.box[:, i])
            )
        found.append(parents.repeat(values.shape[1], axis=0))
        found[-1][:, i] = values.ravel()
    is_rough = problem.is_rough
    if is_rough or len(discrete) > 1 or space.samples:
        inputs = discrete + (space.samples.inputs if space.samples else [])
        inputs += problem.continuous * is_rough
        found.append(rows := parents[np.arange(_RANDOM_MOVES) % len(parents)])
        unit, shape = space.positions(rows), (len(rows), len(inputs))
        sizes = 10 ** rng.uniform(-2.5 if is_rough else -1.5, -0.3, (len(rows), 1))
        unit[:, inputs] += sizes * rng.standard_normal(shape)
        rows[:, inputs] = space.joint.at(unit.clip(*problem.box))[:, inputs]
    rows = np.vstack([parents, *found])
    rows = rows[(first := distinct_rows(rows)[0])[first >= len(parents)]]
    return space.repaired(rng.permutation(rows)[:_MOST_CHANGES])
