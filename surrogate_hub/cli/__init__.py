"""The `surrogate-hub` command."""

from surrogate_hub.cli.group import main

__all__ = ["main"]
