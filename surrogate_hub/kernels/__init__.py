"""Covariance functions. Combine them with + and *."""

from surrogate_hub.kernels.base import Kernel, Layout, Leaf, Product, Sum
from surrogate_hub.kernels.catalogue import KERNEL_NAMES, as_kernel
from surrogate_hub.kernels.covariance import Covariance
from surrogate_hub.kernels.custom import Custom
from surrogate_hub.kernels.library import LibraryKernel
from surrogate_hub.kernels.linear import Linear
from surrogate_hub.kernels.parameter import Fixed, Parameter
from surrogate_hub.kernels.per_input import Periodic, ProductMatern32, ProductMatern52
from surrogate_hub.kernels.radial import (
    RBF,
    Matern12,
    Matern32,
    Matern52,
    Radial,
    RationalQuadratic,
)

__all__ = [
    "KERNEL_NAMES",
    "RBF",
    "Covariance",
    "Custom",
    "Fixed",
    "Kernel",
    "Layout",
    "Leaf",
    "LibraryKernel",
    "Linear",
    "Matern12",
    "Matern32",
    "Matern52",
    "Parameter",
    "Periodic",
    "Product",
    "ProductMatern32",
    "ProductMatern52",
    "Radial",
    "RationalQuadratic",
    "Sum",
    "as_kernel",
]
