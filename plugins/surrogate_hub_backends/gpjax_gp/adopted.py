"""A user's own GPJax kernel, with its constraints, as one of our kernels."""

from collections.abc import Iterator, Sequence
from typing import Any

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import paramax
from gpjax import kernels as gk
from gpjax.parameters import NonNegativeReal, PositiveReal, SigmoidBounded

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import BackendError
from surrogate_hub.kernels import LibraryKernel
from surrogate_hub.kernels.library import is_positive, slots_of
from surrogate_hub.kernels.parameter import Kind, Slot
from surrogate_hub_backends.gpjax_gp.session import (
    compiled,
    in_float64,
    off_the_gpu,
    padded,
    power_of_two,
)

_KINDS = {"lengthscale": Kind.LENGTH, "period": Kind.PERIOD, "variance": Kind.VARIANCE}
_WRAPPERS = (PositiveReal, NonNegativeReal, SigmoidBounded)


def _is_frozen(node: Any) -> bool:
    if isinstance(node, _WRAPPERS):
        return isinstance(node._unconstrained, paramax.NonTrainable)
    return isinstance(node, paramax.NonTrainable)


def _limits(node: Any) -> tuple[float, float]:
    if isinstance(node, SigmoidBounded):
        return node.low, node.high
    return (0, np.inf) if isinstance(node, _WRAPPERS) else (-np.inf, np.inf)


def _is_whole(node: Any) -> bool:
    return _is_frozen(node) or (isinstance(node, _WRAPPERS) and is_positive(_limits(node)))


def _is_learned(node: Any) -> bool:
    """As in `gpjax.fit`, that is every array of floats but those that are frozen."""
    return not _is_frozen(node) and (_is_whole(node) or equinox.is_inexact_array(node))


def _shape(node: Any) -> tuple[int, ...]:
    return jax.tree.leaves(node)[0].shape


class AdoptedKernel(LibraryKernel):
    library = "gpjax"

    def __init__(self, given: Any) -> None:
        if not isinstance(given, gk.AbstractKernel):
            raise BackendError(f"kernel must be an instance of a GPJax kernel, not {given!r}.")
        with in_float64(None), off_the_gpu():
            source = jax.tree.map(
                lambda x: np.array(x, np.float64) if equinox.is_inexact_array(x) else x, given
            )
            super().__init__(type(given).__name__, source, _slots(source))

    def at(self, values: Any) -> Any:
        """Return the user's kernel with these values, which may be JAX's tracers."""
        done = 0

        def filled(node: Any) -> Any:
            nonlocal done
            if not _is_learned(node):
                return jax.tree.map(lambda x: jnp.asarray(x) if equinox.is_array(x) else x, node)
            own = values[done : (done := done + int(np.prod(_shape(node))))].reshape(_shape(node))
            return _Value(own) if _is_whole(node) else jnp.log(own)

        return jax.tree.map(filled, self.source, is_leaf=_is_whole)

    def covariances(self, values: FloatArray, a: FloatArray, b: FloatArray) -> FloatArray:
        rows = [padded(each, power_of_two(len(each))) for each in (a, b)]
        structure = self.fixed_at(np.ones(len(values))) if self.inputs else self
        with in_float64(None), off_the_gpu():
            evaluate = compiled(_cross_covariance, max(map(len, rows)), (0,))
            return np.asarray(evaluate(structure, values, *rows))[: len(a), : len(b)]


def _cross_covariance(kernel: AdoptedKernel, values: Any, a: Any, b: Any) -> Any:
    return kernel.at(values).cross_covariance(a, b)


class _Value(paramax.AbstractUnwrappable):  # type: ignore[type-arg]
    """A parameter's value as it is, where the search keeps it within its bounds."""

    value: Any

    def unwrap(self) -> Any:
        return self.value


class Deferred(gk.AbstractKernel):
    """Holds only the values, since a compiled function cannot return all that a kernel may hold."""

    adopted: AdoptedKernel = equinox.field(static=True, kw_only=True)
    values: Any = equinox.field(kw_only=True)

    def __init__(self, adopted: AdoptedKernel, values: Any) -> None:
        self.adopted, self.values = adopted, values
        super().__init__()

    @property
    def kernel(self) -> Any:
        return self.adopted.at(self.values)

    def __call__(self, x: Any, y: Any) -> Any:
        return self.kernel.cross_covariance(x[None], y[None])[0, 0]

    def cross_covariance(self, x: Any, y: Any) -> Any:
        return self.kernel.cross_covariance(x, y)

    def gram(self, x: Any) -> Any:
        return self.kernel.gram(x)


def _slots(source: Any) -> Iterator[Slot]:
    for path, node in jax.tree.leaves_with_path(source, is_leaf=_is_whole):
        if not _is_learned(node):
            continue
        name, (owner, inputs) = jax.tree_util.keystr(path).lstrip("."), _owner(source, path)
        kind = _KINDS.get(name.rpartition(".")[2], Kind.CUSTOM)
        kind = Kind.WIDTH if kind is Kind.LENGTH and isinstance(owner, gk.Periodic) else kind
        yield from slots_of(name, np.asarray(paramax.unwrap(node)), _limits(node), kind, inputs)


def _owner(node: Any, path: Any) -> tuple[Any, Sequence[int] | None]:
    """Return the innermost kernel on a path, and the columns that it lists."""
    owner = node
    for key in path:
        owner = node if isinstance(node, gk.AbstractKernel) else owner
        if hasattr(key, "name"):
            node = getattr(node, key.name)
        else:
            node = node[key.idx if hasattr(key, "idx") else key.key]
    active = owner.active_dims
    if isinstance(active, slice):
        return owner, range(active.stop)[active] if active.stop else None
    return owner, active
