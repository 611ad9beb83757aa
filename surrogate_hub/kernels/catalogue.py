"""Kernels by name, and as JSON."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from numbers import Integral
from typing import Any

from surrogate_hub.errors import SurrogateError, did_you_mean
from surrogate_hub.kernels.base import Composite, Kernel, Leaf, Product, Sum
from surrogate_hub.kernels.custom import Custom
from surrogate_hub.kernels.library import LibraryKernel
from surrogate_hub.kernels.linear import Linear
from surrogate_hub.kernels.parameter import Parameter
from surrogate_hub.kernels.per_input import Periodic, ProductMatern32, ProductMatern52
from surrogate_hub.kernels.radial import RBF, Matern12, Matern32, Matern52, RationalQuadratic

_FORMULAS: dict[str, type[Leaf]] = {
    kernel.__name__: kernel
    for kernel in (
        *(RBF, Matern12, Matern32, Matern52, RationalQuadratic),
        *(ProductMatern32, ProductMatern52, Periodic, Linear),
    )
}
_COMPOSITES: dict[str, type[Composite]] = {"Sum": Sum, "Product": Product}
KERNEL_NAMES = (*_FORMULAS, *_COMPOSITES, "Custom")
# What a backend adds to its `kernels` if it calls a kernel's own methods, whatever its class.
SUBCLASS = "Subclass"
LIBRARY = "Library"  # Another library's object, which only the backend of that library takes.


def _catalogue_name(kernel: Kernel) -> str:
    if isinstance(kernel, LibraryKernel):
        return LIBRARY
    is_users = isinstance(kernel, Leaf) and type(kernel) not in (*_FORMULAS.values(), Custom)
    return SUBCLASS if is_users else type(kernel).__name__


def pieces_of(kernel: Kernel) -> Iterator[tuple[str, str]]:
    """Yield the class name of everything in a kernel, and the name that a backend must declare."""
    yield type(kernel).__name__, _catalogue_name(kernel)
    for part in kernel.parts if isinstance(kernel, Composite) else ():
        yield from pieces_of(part)


def names_in(kernel: Kernel) -> set[str]:
    """Return the names that a backend must declare to take a kernel."""
    return {declared for _, declared in pieces_of(kernel)}


def user_code(kernel: Kernel) -> list[Any]:
    """Return what JSON cannot hold: each custom function and each leaf of the user's own class."""
    own = (leaf for leaf in kernel.leaves() if _catalogue_name(leaf) not in _FORMULAS)
    return [leaf.function if type(leaf) is Custom else leaf for leaf in own]


def as_kernel(given: Kernel | str | Callable[..., Any]) -> Kernel:
    """Accept a kernel, a covariance function, or text such as "rbf + periodic * matern52"."""
    if isinstance(given, Kernel):
        return given
    if isinstance(given, type) and issubclass(given, Kernel):
        raise SurrogateError(f"Give a kernel, {given.__name__}(), in place of its class.")
    if callable(given):
        return Custom(given)
    if not isinstance(given, str):
        raise SurrogateError(f"kernel must be a kernel, its name or a function, not {given!r}.")
    for sign, composite in (("+", Sum), ("*", Product)):
        if sign in given:
            return composite.of(*map(as_kernel, given.split(sign)))
    wanted = "".join(filter(str.isalnum, given)).lower().replace("é", "e")
    for name, formula in _FORMULAS.items():
        if name.lower() == wanted:
            return formula()
    raise SurrogateError(
        f"There is no kernel {given.strip()!r}.{did_you_mean(wanted, _FORMULAS)} "
        f"The kernels are {', '.join(_FORMULAS)}."
    )


def kernel_to_json(kernel: Kernel) -> dict[str, Any]:
    """Describe a kernel. Of a custom function or a subclass only the name is kept."""
    described: dict[str, Any] = {"kernel": _catalogue_name(kernel)}
    if isinstance(kernel, Composite):
        return described | {"parts": [kernel_to_json(part) for part in kernel.parts]}
    assert isinstance(kernel, Leaf)
    if user_code(kernel):
        described["function"] = kernel.name
    if getattr(kernel, "isotropic", False):
        described["isotropic"] = True
    if kernel.inputs is not None:
        described["inputs"] = [int(i) if isinstance(i, Integral) else i for i in kernel.inputs]
    settings = kernel.settings().items()
    return described | {"settings": {name: _setting_to_json(given) for name, given in settings}}


def kernel_from_json(described: Mapping[str, Any], functions: Iterator[Any]) -> Kernel:
    """Rebuild a kernel, taking each item of its `user_code` in turn from `functions`."""
    name = described["kernel"]
    if name in _COMPOSITES:
        return _COMPOSITES[name](tuple(kernel_from_json(p, functions) for p in described["parts"]))
    settings = {key: _setting_from_json(given) for key, given in described["settings"].items()}
    options = settings | {
        key: described[key] for key in ("inputs", "isotropic") if key in described
    }
    if name not in ("Custom", SUBCLASS, LIBRARY):
        return _FORMULAS[name](**options)
    code = next(functions, None)
    if name == "Custom" and code is not None and not isinstance(code, Leaf):
        return Custom(code, **options)
    if name != "Custom" and isinstance(code, Leaf) and [*code.settings()] == [*settings]:
        leaf = code.changed(settings, options.get("inputs"))
        vars(leaf)["isotropic"] = options.get("isotropic", False)
        leaf.__post_init__()
        return leaf
    raise SurrogateError(
        f"The model uses the custom kernel {described['function']!r}, and a model file holds "
        "no code. Pass the same kernel: sh.load(path, kernel=...)."
    )


def _setting_to_json(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {"by_input": [[key, asdict(each)] for key, each in given.items()]}
    return asdict(given) if isinstance(given, Parameter) else [asdict(each) for each in given]


def _setting_from_json(given: Any) -> Any:
    if isinstance(given, list):
        return [Parameter(**each) for each in given]
    if "by_input" in given:
        return {key: Parameter(**each) for key, each in given["by_input"]}
    return Parameter(**given)
