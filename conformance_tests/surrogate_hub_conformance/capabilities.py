"""Prints docs/capabilities.md, from what the shipped backends declare."""

from collections.abc import Callable, Collection, Iterable, Sequence

from surrogate_hub.contract import MEANS, BackendInfo, Capability, backends
from surrogate_hub.kernels import KERNEL_NAMES

_INTRODUCTION = """\
# Capabilities

What each backend declares. An option that a backend lacks is refused, and the error names the
backends that have it. A backend may also refuse a combination that its library cannot express.
[plugins.md](plugins.md#capabilities) defines each capability, and `surrogate-hub backends` also
lists installed plugins.

This page is generated: `python -m surrogate_hub_conformance.capabilities > docs/capabilities.md`"""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def page() -> str:
    shipped = [
        i for i in backends().values() if str(i.target).startswith("surrogate_hub_backends.")
    ]

    def ticks(what: str, names: Iterable[str], of: Callable[[BackendInfo], Collection[str]]) -> str:
        rows = ([f"`{n}`", *("yes" if n in of(info) else "" for info in shipped)] for n in names)
        return _table([what, *(f"`{info.name}`" for info in shipped)], rows)

    about = (
        [f"`{info.name}`", info.description, f"`{info.install}`" if info.requires else "included"]
        for info in shipped
    )
    tables = [
        _table(["Backend", "Model", "Install"], about),
        ticks("Capability", Capability, lambda info: info.capabilities),
        ticks("Kernel", KERNEL_NAMES, lambda info: info.kernels),
        ticks("Mean", MEANS, lambda info: info.means),
    ]
    return "\n\n".join([_INTRODUCTION, *tables])


if __name__ == "__main__":
    print(page())
