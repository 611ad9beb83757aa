"""The settings under which GPyTorch is exact, and the way to and from its tensors."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gpytorch import beta_features, settings
from linear_operator import settings as linalg_settings
from linear_operator.utils.errors import NanError, NotPSDError

from surrogate_hub.arrays import FloatArray
from surrogate_hub_backends.library_gp.quiet import silenced

# GPyTorch's settings belong to the process, and its models fill caches as they predict.
_lock = threading.RLock()


@contextmanager
def _defaults() -> Iterator[None]:
    """Undo whatever else the caller has set that these models read."""
    with (
        settings.prior_mode(False),
        settings.linalg_dtypes(torch.float64),
        settings.fast_pred_samples(False),
        settings.detach_test_caches(True),
        settings.lazily_evaluate_kernels(True),
        settings.max_eager_kernel_size(512),
        settings.max_cholesky_size(800),
        settings.memory_efficient(False),
        settings.observation_nan_policy("ignore"),
        settings.skip_logdet_forward(False),
        settings.trace_mode(False),
        settings.verbose_linalg(False),
        linalg_settings.trace_mode(False),  # It would let a failed Cholesky factor pass.
        beta_features.checkpoint_kernel(0),
    ):
        yield


@contextmanager
def exactly(*, gradients: bool = False) -> Iterator[None]:
    """Use cached Cholesky factors at every size, with no jitter or floor of GPyTorch's own."""
    with (
        _lock,
        silenced(r"(gpytorch|linear_operator)\b"),
        _defaults(),
        settings.fast_computations(False, False, False),
        settings.fast_pred_var(True),
        settings.skip_posterior_variances(False),
        settings.cholesky_jitter(double_value=0.0),
        settings.cholesky_max_tries(1),
        settings.min_fixed_noise(double_value=0.0),
        settings.min_variance(double_value=0.0),
        settings.debug(False),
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
