"""Our kernels and means as GPJax's. The values may be JAX's tracers."""

from typing import Any

import equinox
import gpjax
import jax.numpy as jnp
import numpy as np
from gpjax import kernels as gk
from gpjax.parameters import PositiveReal

from surrogate_hub.kernels import Kernel, Leaf, Sum
from surrogate_hub.kernels.base import Composite
from surrogate_hub_backends.gpjax_gp.adopted import AdoptedKernel, Deferred


def structure_of(kernel: Kernel) -> Kernel:
    """Return the kernel without its values, so that one compilation serves all of them."""
    return kernel.fixed_at(np.ones(len(kernel.slots)))


def prior(structure: Kernel, values: Any, mean: Any, jitter: float = 0.0) -> Any:
    return gpjax.Prior(_translate(structure, values), BasisMean(mean), jitter=jitter)


def _translate(kernel: Kernel, values: Any) -> Any:
    if isinstance(kernel, Composite):
        edges = np.cumsum([len(part.slots) for part in kernel.parts])[:-1]
        parts = list(map(_translate, kernel.parts, jnp.split(values, edges)))
        return gk.SumKernel(parts) if isinstance(kernel, Sum) else gk.ProductKernel(parts)
    if isinstance(kernel, AdoptedKernel):
        return Deferred(kernel, values)
    assert isinstance(kernel, Leaf)
    return _leaf(kernel, values)


def _leaf(leaf: Leaf, values: Any) -> Any:
    names, inputs = [slot.name for slot in leaf.slots], list(leaf.inputs)
    given = {}
    for name in dict.fromkeys(names):
        first, count = names.index(name), names.count(name)
        given[name] = values[first : first + count] if count > 1 else values[first]
    if leaf.name == "Periodic":
        given["lengthscale"] /= 2  # Its exponent is -sin^2 / (2 l^2).
    if leaf.name.startswith("Product"):
        radial = getattr(gk, leaf.name.removeprefix("Product"))
        lengths = jnp.broadcast_to(given["lengthscale"], len(inputs))
        variances = jnp.ones(len(inputs)).at[0].set(given["variance"])
        return gk.ProductKernel(
            [radial([j], lengths[i], variances[i]) for i, j in enumerate(inputs)]
        )
    # A slice compiles and runs faster than picking the columns one by one.
    consecutive = inputs == list(range(inputs[0], inputs[0] + len(inputs)))
    active = slice(inputs[0], inputs[-1] + 1) if consecutive else inputs
    kind = Linear if leaf.name == "Linear" else getattr(gk, leaf.name)
    return kind(active, **{name: PositiveReal(v) for name, v in given.items()})


class Linear(gk.Linear):
    """GPJax's own holds its name as data, which a compiled function cannot take or return."""

    name: str = equinox.field(static=True, default="Linear")

    def __init__(self, active_dims: Any, variance: Any) -> None:
        super().__init__(active_dims, variance)


class BasisMean(gpjax.mean_functions.AbstractMeanFunction):
    """Zero, an intercept, or that and a slope per input."""

    coefficients: Any

    def __init__(self, coefficients: Any) -> None:
        self.coefficients = coefficients

    def __call__(self, x: Any) -> Any:
        intercept, slopes = self.coefficients[:1], self.coefficients[1:]
        return (intercept.sum() + x[:, : len(slopes)] @ slopes)[:, None]
