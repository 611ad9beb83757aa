"""Kernels written as short text, so that an example fits on a command line.

"(RBF(0, 2) + Linear) * Matern32(shared)": numbers choose inputs, and `shared` means isotropic.
"""

import ast
from collections.abc import Callable
from typing import Any

from surrogate_hub import kernels
from surrogate_hub.kernels import Custom, Kernel


def cauchy(a: Any, b: Any, lengthscale: float = 1.0, variance: float = 1.0) -> Any:
    """The function behind the formula `Custom`."""
    return variance / (1 + (((a[:, None] - b[None]) / lengthscale) ** 2).sum(axis=-1))


def parse(formula: str) -> Kernel:
    """Return the kernel of a formula, with its parameters unset."""
    return _build(ast.parse(formula, mode="eval").body)


def _build(node: ast.expr) -> Kernel:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _build(left) + _build(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _build(left) * _build(right)
        case ast.Name(name):
            return _leaf(name)()
        case ast.Call(ast.Name(name), [ast.Name("shared")]):
            return _leaf(name)(isotropic=True)
        case ast.Call(ast.Name(name), inputs):
            return _leaf(name)(inputs=[ast.literal_eval(each) for each in inputs])
    raise ValueError(f"{ast.unparse(node)} is not a kernel formula")


def _leaf(name: str) -> Callable[..., Kernel]:
    if name not in kernels.KERNEL_NAMES:
        raise ValueError(f"there is no kernel {name}")
    return (lambda **given: Custom(cauchy, **given)) if name == "Custom" else getattr(kernels, name)
