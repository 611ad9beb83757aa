"""The checks that any Surrogate Hub backend must pass."""
