"""The examples that the checks try, as families of Hypothesis strategies.

A family fixes what a compiling library would compile for (the kernel's formula and the table's
shape) and Hypothesis varies the rest. So every declared kernel is tried, at a bounded cost.
In each list of choices the first is the one that a failure shrinks towards.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from surrogate_hub.contract import MEANS, BackendInfo, Capability
from surrogate_hub.kernels import KERNEL_NAMES
from surrogate_hub_conformance.case import CONSTANT, PER_ROW, VARYING, Case

_LAYOUTS = ["uniform", "replicated", "clustered", "near duplicates", "grid", "outlier"]
_OUTPUTS = ["smooth", "step", "white"]
_ROWS_BY_COLUMNS = {1: 8, 2: 24, 3: 24}
_NOT_STATIONARY = ("Periodic", "Linear", "Custom")
_COMPOSITIONS = ["{} + {}", "{} * {}", "({} + {}) * {}", "{} * {} + {}"]
_THOROUGH_COMPOSITIONS = 6


@dataclass(frozen=True)
class Profile:
    """How hard to look. The same profile tries the same families."""

    seed: int = 0
    thorough: bool = False


Family = st.SearchStrategy[Case]
Families = Callable[[BackendInfo, Profile], list[Family]]


def family(profile: Profile, **fields: Any) -> Family:
    """Return cases with these fields, where a list is a choice."""
    drawn = {
        name: st.sampled_from(given) if isinstance(given, list) else st.just(given)
        for name, given in fields.items()
    }
    seeds = st.integers(1000 * profile.seed, 1000 * profile.seed + 999)
    return st.builds(Case, seed=seeds, **drawn)


def fixed_family(**fields: Any) -> Families:
    """Return one family that is the same for every backend."""
    return lambda _, profile: [family(profile, **fields)]


def each_of(
    *variants: dict[str, Any], thorough: Sequence[dict[str, Any]] = (), **fields: Any
) -> Families:
    """Return a family for each variant, so that even the quick profile tries them all."""
    return lambda _, profile: [
        family(profile, **fields | each)
        for each in (*variants, *(thorough if profile.thorough else ()))
    ]


def _leaves(info: BackendInfo) -> list[str]:
    return [name for name in KERNEL_NAMES if name in info.kernels - {"Sum", "Product"}]


def stationary(info: BackendInfo) -> list[str]:
    return [name for name in _leaves(info) if name not in _NOT_STATIONARY]


def means(info: BackendInfo) -> list[str | None]:
    return [mean for mean in MEANS if mean in info.means] or [None]


def _offered(info: BackendInfo, by_capability: dict[Capability, Any]) -> list[Any]:
    return [each for capability, each in by_capability.items() if capability in info.capabilities]


def default_tables(_: BackendInfo, profile: Profile) -> list[Family]:
    """Awkward tables, with every option left to the backend."""
    shapes: list[dict[str, Any]] = [{}, {"rows": 8, "columns": 1}]
    if profile.thorough:
        shapes.append({"rows": [2, 3, 5, 13, 60, 150], "columns": [1, 2, 4, 9]})
    awkward = {"layout": _LAYOUTS, "output": _OUTPUTS, "noise": [0.1, 1e-3, 0.0]}
    return [family(profile, **shape, **awkward) for shape in shapes]


def plain_table(_: BackendInfo, profile: Profile) -> list[Family]:
    return [family(profile, layout=_LAYOUTS[:2])]


def with_options(info: BackendInfo, profile: Profile) -> list[Family]:
    """Noisy tables: without options, with each declared noise model, and with a kernel and mean."""
    options = _offered(
        info,
        {
            Capability.KNOWN_NOISE: {"noise_model": CONSTANT, "told": "fixed", "about": "noise"},
            Capability.ROW_NOISE: {"noise_model": PER_ROW},
            Capability.VARYING_NOISE: {"noise_model": VARYING},
        },
    )
    if info.kernels or info.means:
        formulas = _leaves(info) if profile.thorough else stationary(info)[-1:]
        options.append({"kernel": formulas or None, "mean": means(info)[::-1]})
    tables = [family(profile, layout=["replicated", "uniform"], **each) for each in options]
    return plain_table(info, profile) + tables


def any_table(info: BackendInfo, profile: Profile) -> list[Family]:
    return with_options(info, profile) + default_tables(info, profile)


def _formulas(info: BackendInfo, profile: Profile) -> list[tuple[str, int]]:
    """Return kernels with their numbers of columns: each declared one, then variants and mixes."""
    leaves = _leaves(info)
    formulas = [(name, 2) for name in leaves]
    # Some libraries have these only for one input, or with one lengthscale.
    formulas += [(name, 1) for name in leaves if name in ("RationalQuadratic", "Periodic")]
    for name in stationary(info)[: None if profile.thorough else 1]:
        formulas += [(f"{name}(shared)", 3), (f"{name}(2, 0)", 3)]
    rng = np.random.default_rng(profile.seed)
    for shape in _compositions(info, profile):
        parts = [_variant(str(name), rng) for name in rng.choice(leaves, shape.count("{}"))]
        formulas.append((shape.format(*parts), 3))
    return formulas


def _compositions(info: BackendInfo, profile: Profile) -> Iterable[str]:
    missing = [sign for sign, name in (("+", "Sum"), ("*", "Product")) if name not in info.kernels]
    shapes = [shape for shape in _COMPOSITIONS if not any(sign in shape for sign in missing)]
    return shapes * _THOROUGH_COMPOSITIONS if profile.thorough else shapes[:3]


def _variant(name: str, rng: np.random.Generator) -> str:
    endings = ["", "(1)", "(0, 2)", *([] if name in _NOT_STATIONARY else ["(shared)"])]
    return name + str(rng.choice(endings))


def known_gps(*, every: int = 1, **overrides: Any) -> Families:
    """GPs with every hyperparameter fixed, from benign to nearly singular.

    Args:
        every: The quick profile keeps one formula in so many, where the kernel matters little.
    """

    def families(info: BackendInfo, profile: Profile) -> list[Family]:
        hard = {
            "told": "fixed",
            "noise_model": [CONSTANT, *_offered(info, {Capability.ROW_NOISE: PER_ROW})],
            "mean": means(info),
            "layout": _LAYOUTS,
            "output": [*_OUTPUTS, "prior"],
            "noise": [0.1, 2.0, 1e-3, 1e-5, 1e-8],
            "lengthscale": [1.0, 0.3, 3.0, 0.08, 20.0],
            "variance": [1.0, 0.03, 30.0],
        }
        found = []
        for formula, columns in _formulas(info, profile)[:: 1 if profile.thorough else every]:
            rows = [12, 17, 33, 64] if profile.thorough else _ROWS_BY_COLUMNS[columns]
            shape = {"kernel": formula, "columns": columns, "rows": rows}
            found.append(family(profile, **hard | shape | overrides))
        return found

    return families


def drawn_gps(*variants: dict[str, Any], kernels: int = 1) -> Families:
    """Draws from a GP with a stationary kernel, in one family for each kernel and variant.

    Args:
        kernels: How many of the declared kernels the quick profile uses.
    """

    def families(info: BackendInfo, profile: Profile) -> list[Family]:
        declared = stationary(info)
        chosen = declared if profile.thorough else [*declared[:1], *declared[:0:-1]][:kernels]
        usual = {"output": "prior", "noise": 0.03, "mean": means(info)}
        return [family(profile, kernel=k, **usual | each) for k in chosen for each in variants]

    return families
