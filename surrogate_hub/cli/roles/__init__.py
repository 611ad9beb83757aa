"""Which of a table's columns are the inputs, and which only look like inputs."""

from surrogate_hub.cli.roles.columns import choose_inputs, resolve

__all__ = ["choose_inputs", "resolve"]
