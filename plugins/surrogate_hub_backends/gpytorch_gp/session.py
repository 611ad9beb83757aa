"""The settings under which GPyTorch is exact, and the way to and from its tensors."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gpytorch import settings
from linear_operator.utils.errors import NanError, NotPSDError

from surrogate_hub.arrays import FloatArray
from surrogate_hub_backends.library_gp.quiet import silenced

# GPyTorch's settings belong to the process, and its models fill caches as they predict.
_lock = threading.RLock()


@contextmanager
def exactly(*, gradients: bool = False) -> Iterator[None]:
    """Use cached Cholesky factors at every size, with no jitter or floor of GPyTorch's own."""
    with (
        _lock,
        settings.fast_computations(False, False, False),
        settings.fast_pred_var(True),
        settings.skip_posterior_variances(False),
        settings.cholesky_jitter(double_value=0.0),
        settings.cholesky_max_tries(1),
        settings.min_fixed_noise(double_value=0.0),
        settings.min_variance(double_value=0.0),
        settings.debug(False),
        silenced(r"(gpytorch|linear_operator)\b"),
        torch.inference_mode(False),
        torch.set_grad_enabled(gradients),
    ):
        try:
            yield
        except (NotPSDError, NanError) as error:
            raise np.linalg.LinAlgError(str(error)) from error


def to_tensor(array: Any, device: torch.device) -> torch.Tensor:
    """Copy, since PyTorch takes neither read-only arrays nor negative strides."""
    return torch.from_numpy(np.array(array, dtype=np.float64, order="C")).to(device)


def to_array(tensor: Any) -> FloatArray:
    return tensor.detach().cpu().numpy()
