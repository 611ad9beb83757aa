"""Gradient-enhanced GPs: the solver and search for runs that bring their derivatives."""

from surrogate_hub.gp.enhanced.kernel import EnhancedKernel, Term
from surrogate_hub.gp.enhanced.observations import Observations
from surrogate_hub.gp.enhanced.posterior import EnhancedPosterior
from surrogate_hub.gp.enhanced.textbook import TextbookPosterior, fit_enhanced

__all__ = [
    "EnhancedKernel",
    "EnhancedPosterior",
    "Observations",
    "Term",
    "TextbookPosterior",
    "fit_enhanced",
]
