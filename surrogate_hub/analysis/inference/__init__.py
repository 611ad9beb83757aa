"""Bayesian calibration of inputs against measurements. docs/inference.md has the equations."""
