"""Our kernels as GPyTorch's, with the link between our slots and their parameters."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gpytorch import kernels as gk
from gpytorch.constraints import Positive
from linear_operator import to_dense

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels import Kernel, Leaf, Sum
from surrogate_hub.kernels.base import Composite
from surrogate_hub_backends.gpytorch_gp.adopted import AdoptedKernel, ModuleLink
from surrogate_hub_backends.gpytorch_gp.session import to_array, to_tensor

_SMOOTHNESS = {"12": 0.5, "32": 1.5, "52": 2.5}
# GPyTorch's |a|^2 + |b|^2 - 2ab errs by 1e-16 times these norms.
_LARGEST_EXPANDED_NORM = 300.0


def on_log_scale() -> Any:
    return Positive(transform=torch.exp, inv_transform=torch.log)


class _Distances(gk.Kernel):
    """Takes differences where GPyTorch's faster expansion of the square would lose digits."""

    def covar_dist(
        self, x1: Any, x2: Any, diag: bool = False, square_dist: bool = False, **params: Any
    ) -> Any:
        rough = getattr(self, "nu", None) == 0.5  # Its error is the square root of the others'.
        spread = (torch.cat([x1, x2]) - x1.mean(dim=0)).detach().square().sum(dim=1).max()
        if diag or (not rough and spread < _LARGEST_EXPANDED_NORM):
            return super().covar_dist(x1, x2, diag=diag, square_dist=square_dist, **params)
        distances = torch.cdist(x1, x2, compute_mode="donot_use_mm_for_euclid_dist")
        return distances.square() if square_dist else distances


class RBFKernel(_Distances, gk.RBFKernel):
    pass


class MaternKernel(_Distances, gk.MaternKernel):
    pass


class RQKernel(_Distances, gk.RQKernel):
    pass


class PeriodicKernel(gk.PeriodicKernel):
    def covar_dist(self, x1: Any, x2: Any, diag: bool = False, **params: Any) -> Any:
        """Return each input's differences. Their sign is lost in the squared sine."""
        return (x1 - x2).T if diag else x1.T[:, :, None] - x2.T[:, None, :]


class LinearKernel(gk.LinearKernel):
    """Dense, since GPyTorch's low-rank solves lose every digit as the noise nears zero."""

    prediction_strategy = gk.Kernel.prediction_strategy

    def forward(self, x1: Any, x2: Any, **params: Any) -> Any:
        return to_dense(super().forward(x1, x2, **params))


class ProductKernel(gk.ProductKernel):
    """Dense, since GPyTorch multiplies two sums through approximate root decompositions."""

    def forward(self, x1: Any, x2: Any, diag: bool = False, **params: Any) -> Any:
        product = 1.0
        for factor in self.kernels:
            product = product * to_dense(factor(x1, x2, diag=diag, **params))
        return product


class _Dense(gk.Kernel):
    """A user's kernel as a plain matrix, since low-rank solves lose digits as the noise falls."""

    def __init__(self, kernel: Any) -> None:
        super().__init__()
        self.kernel = kernel

    def forward(self, x1: Any, x2: Any, diag: bool = False, **params: Any) -> Any:
        return to_dense(self.kernel(x1, x2, diag=diag, **params))


class _Link(NamedTuple):
    """A raw parameter, `module.name`, that holds power * log(values[slots])."""

    module: Any
    name: str
    slots: list[int]
    power: int


class LinkedKernel:
    """GPyTorch's counterpart of a bound kernel, as `module`."""

    def __init__(self, kernel: Kernel, device: torch.device) -> None:
        self._links: list[_Link] = []
        self._adopted: list[tuple[ModuleLink, slice]] = []
        self._slots, self._device = 0, device
        self.module = self._translate(kernel).to(device, torch.float64)

    def assign(self, values: FloatArray) -> None:
        for module, name, slots, power in self._links:
            raw = getattr(module, name)
            raw.data = to_tensor(power * np.log(values[slots]), self._device).view(raw.shape)
            raw.grad = None
        for link, share in self._adopted:
            link.assign(values[share])

    def gradient(self) -> FloatArray:
        """Return what `backward` left, by the logarithm of each slot."""
        gradient = np.zeros(self._slots)
        for module, name, slots, power in self._links:
            if (by_raw := getattr(module, name).grad) is not None:
                gradient[slots] += power * to_array(by_raw).ravel()
        for link, share in self._adopted:
            gradient[share] = link.gradient()
        return gradient

    def _translate(self, kernel: Kernel) -> Any:
        if isinstance(kernel, Composite):
            combine = gk.AdditiveKernel if isinstance(kernel, Sum) else ProductKernel
            return combine(*map(self._translate, kernel.parts))
        assert isinstance(kernel, Leaf)
        slots: dict[str, list[int]] = {}
        for index, slot in enumerate(kernel.slots, start=self._slots):
            slots.setdefault(slot.name, []).append(index)
        self._slots += len(kernel.slots)
        if isinstance(kernel, AdoptedKernel):
            link = ModuleLink(kernel.source, self._device)
            self._adopted.append((link, slice(self._slots - len(kernel.slots), self._slots)))
            return _Dense(link.module)
        if kernel.name == "Linear":
            return self._linked(
                LinearKernel, {"variance": slots["variance"]}, active_dims=kernel.inputs
            )
        base = self._correlation(kernel, slots)
        return self._linked(gk.ScaleKernel, {"outputscale": slots["variance"]}, base_kernel=base)

    def _correlation(self, leaf: Leaf, slots: dict[str, list[int]]) -> Any:
        lengths = slots["lengthscale"]
        own: dict[str, Any] = {"active_dims": leaf.inputs}
        if len(lengths) > 1:
            own["ard_num_dims"] = len(lengths)
        if leaf.name == "RBF":
            return self._linked(RBFKernel, {"lengthscale": lengths}, **own)
        if leaf.name == "RationalQuadratic":
            return self._linked(RQKernel, {"lengthscale": lengths, "alpha": slots["alpha"]}, **own)
        if leaf.name == "Periodic":
            linked = {"lengthscale": lengths, "period_length": slots["period"]}
            return self._linked(PeriodicKernel, linked, **own)
        nu = _SMOOTHNESS[leaf.name[-2:]]
        if leaf.name.startswith("Matern"):
            return self._linked(MaternKernel, {"lengthscale": lengths}, nu=nu, **own)
        each = zip(np.broadcast_to(lengths, len(leaf.inputs)), leaf.inputs, strict=True)
        return ProductKernel(
            *(
                self._linked(MaternKernel, {"lengthscale": [i]}, nu=nu, active_dims=[j])
                for i, j in each
            )
        )

    def _linked(self, kind: Any, slots: dict[str, list[int]], **options: Any) -> Any:
        module = kind(**options, **{f"{name}_constraint": on_log_scale() for name in slots})
        for name, own in slots.items():
            # Its periodic formula has l, not l^2.
            squared = kind is PeriodicKernel and name == "lengthscale"
            self._links.append(_Link(module, f"raw_{name}", own, 2 if squared else 1))
        return module
