"""The suite that any backend must pass: `surrogate-hub check NAME`, or `.testing` under pytest."""

# Nothing is imported here, since `surrogate-hub --help` must work without Hypothesis.
