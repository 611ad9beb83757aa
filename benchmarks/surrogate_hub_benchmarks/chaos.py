"""OpenTURNS' sparse polynomial chaos, adaptive in its degree as in Blatman and Sudret (2011)."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray

_Q_NORMS = (1.0, 0.6)  # Every interaction up to the degree, or few of them and so a higher degree.
_HIGHEST_DEGREE = 20
_MOST_TERMS = 2000
# LARS must take the constant term first. With a centred output, borehole's error is 7 times larger.
_OFFSET = 10


def sparse_chaos(x: FloatArray, y: FloatArray) -> tuple[Callable[[FloatArray], Any], float]:
    """Return the expansion with the lowest corrected leave-one-out error, and that error.

    y is standardised, and the error is a share of its variance.
    """
    import openturns as ot

    varies = np.ptp(x, axis=0) > 0
    runs = ot.Sample(x[:, varies]), ot.Sample(y[:, None] + _OFFSET)
    fitted = ot.MetaModelAlgorithm.BuildDistribution(runs[0])
    marginals = [fitted.getMarginal(j) for j in range(fitted.getDimension())]
    found = (each for q_norm in _Q_NORMS for each in _by_degree(runs, marginals, q_norm))
    expansion, error = min(found, key=lambda each: each[1])
    return lambda new: np.array(expansion(ot.Sample(new[:, varies]))) - _OFFSET, error


def _by_degree(runs: Any, marginals: list[Any], q_norm: float) -> Iterator[tuple[Any, float]]:
    """Select terms by LARS, raising the degree until the error has twice failed to fall."""
    import openturns as ot

    order = ot.HyperbolicAnisotropicEnumerateFunction(len(marginals), q_norm)
    families = ot.OrthogonalProductPolynomialFactory(marginals).getPolynomialFamilyCollection()
    basis = ot.OrthogonalProductPolynomialFactory(families, order)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    errors: list[float] = []
    for degree in range(1, _HIGHEST_DEGREE + 1):
        terms = order.getBasisSizeFromTotalDegree(degree)
        if errors and (terms > _MOST_TERMS or np.argmin(errors) < len(errors) - 2):
            return
        algorithm = ot.FunctionalChaosAlgorithm(
            *(*runs, ot.JointDistribution(marginals)),
            *(ot.FixedStrategy(basis, terms), ot.LeastSquaresStrategy(selection)),
        )
        algorithm.run()
        result = algorithm.getResult()
        errors.append(min(result.getErrorHistory()))
        yield result.getMetaModel(), errors[-1]
