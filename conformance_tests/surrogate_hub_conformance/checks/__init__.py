"""Every check, by name and by group, in the order that they run."""

from collections.abc import Sequence

from surrogate_hub.errors import SurrogateError, did_you_mean
from surrogate_hub_conformance.check import Check
from surrogate_hub_conformance.checks import (
    adjoints,
    conditioning,
    contract,
    exactness,
    export,
    fidelities,
    held_out,
    methods,
    outputs,
    statistical,
    tuning,
)

_IN_ORDER = (
    contract,
    methods,
    statistical,
    conditioning,
    held_out,
    adjoints,
    fidelities,
    outputs,
    export,
    exactness,
    tuning,
)
GROUPS = {
    module.__name__.rpartition(".")[2]: [c for c in vars(module).values() if isinstance(c, Check)]
    for module in _IN_ORDER
}
CHECKS = {check.name: check for group in GROUPS.values() for check in group}


def select(names: Sequence[str]) -> list[Check]:
    """Return the checks with these names or in these groups; all of them for no names."""
    known = {name: [check] for name, check in CHECKS.items()} | GROUPS
    for name in names:
        if name not in known:
            raise SurrogateError(
                f"There is no check {name!r}.{did_you_mean(name, known)} "
                f"The groups are {', '.join(GROUPS)}."
            )
    return [c for c in CHECKS.values() if not names or any(c in known[name] for name in names)]
