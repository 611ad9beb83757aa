"""Benchmarks of Surrogate Hub beside its peers."""
