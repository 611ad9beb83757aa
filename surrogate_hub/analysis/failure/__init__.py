"""How likely the outputs are to pass their limits. docs/reliability.md has the method."""
