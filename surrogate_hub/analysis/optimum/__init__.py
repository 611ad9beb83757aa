"""The best settings by a model: one optimum under limits, or a Pareto front."""
