"""`surrogate-hub backends`."""

import click

import surrogate_hub as sh
from surrogate_hub.cli.console import show
from surrogate_hub.display import wrapped


@click.command()
def backends() -> None:
    """List the backends, and what each can do."""
    for name, backend in sh.backends().items():
        if backend.problem:
            state = f"broken: {backend.problem}"
        else:
            state = "installed" if backend.installed else f"not installed: {backend.install}"
        show(wrapped(f"{name} ({state})", "    "))
        capabilities = ", ".join(sorted(backend.capabilities))
        for text in filter(None, [backend.description, capabilities and f"Can do: {capabilities}"]):
            show(wrapped(f"  {text}", "  "))
