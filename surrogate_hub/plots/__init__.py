"""Plots. Each draws on the axis `ax`, or else on a new figure, and returns the figure.

`output` and `input` are names or positions; a model of one output, or one input, needs none.
"""

from surrogate_hub.plots.diagnostics import (
    calibration,
    error_histogram,
    learning_curve,
    parity,
    qq,
    residuals,
)
from surrogate_hub.plots.failure import reliability
from surrogate_hub.plots.fields import field, field_error, held_out_field
from surrogate_hub.plots.inference import match, posterior
from surrogate_hub.plots.maps import map2d
from surrogate_hub.plots.optimum import optimum
from surrogate_hub.plots.response import draws, main_effect, noise, predictive, slice1d
from surrogate_hub.plots.sensitivity import propagation, relevance, sobol, sobol_field, sobol_pairs

__all__ = [
    "calibration",
    "draws",
    "error_histogram",
    "field",
    "field_error",
    "held_out_field",
    "learning_curve",
    "main_effect",
    "map2d",
    "match",
    "noise",
    "optimum",
    "parity",
    "posterior",
    "predictive",
    "propagation",
    "qq",
    "relevance",
    "reliability",
    "residuals",
    "slice1d",
    "sobol",
    "sobol_field",
    "sobol_pairs",
]
