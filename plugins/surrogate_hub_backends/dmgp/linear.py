"""A linear map whose weights are independent normal variables, learned variationally."""

from math import log

import torch
from torch import Tensor, nn

from surrogate_hub_backends.dmgp.features import Sparse

_FIRST_STD = 0.01


def times(features: Sparse, weights: Tensor) -> Tensor:
    """Return features @ weights from the active features alone.

    Weights (size, outputs) give (..., outputs). A stack of them (s, size, outputs), with
    features (n, k) or (s, n, k), gives (s, n, outputs).
    """
    indices, values, size = features
    if weights.ndim == 3:
        indices = indices + size * torch.arange(len(weights), device=indices.device)[:, None, None]
        weights = weights.flatten(0, 1)
    active = weights.index_select(0, indices.flatten()).unflatten(0, indices.shape)
    return (values[..., None] * active).sum(dim=-2)


class FlipoutLinear(nn.Module):
    """Maps sparse features (n, size) to a draw of their (n, outputs) weighted sums.

    One perturbation of the weights serves a batch. Random signs make it nearly independent
    between rows, which steadies the gradient (Flipout; Wen and others, 2018).

    Args:
        groups: (size,) numbers from 0. Each group's prior variance is then learned, for each
            output. Without them the prior is standard normal.
        generator: The source of every draw. By default PyTorch's own.
    """

    groups: Tensor | None

    def __init__(
        self,
        size: int,
        outputs: int,
        groups: Tensor | None = None,
        generator: torch.Generator | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.generator = generator
        start = torch.randn(size, outputs, generator=generator, dtype=dtype)
        self.mean = nn.Parameter(_FIRST_STD * start)
        self.log_std = nn.Parameter(torch.full_like(start, log(_FIRST_STD)))
        self.register_buffer("groups", groups, persistent=False)

    def _signs(self, like: Tensor) -> Tensor:
        return torch.empty_like(like).uniform_(-1, 1, generator=self.generator).sign_()

    def deviations(self, *count: int) -> Tensor:
        """Return (*count, size, outputs) draws of the weights, less their mean."""
        normal = self.mean.new_empty((*count, *self.mean.shape)).normal_(generator=self.generator)
        return self.log_std.exp() * normal

    def forward(self, features: Sparse) -> Tensor:
        flipped = features._replace(values=features.values * self._signs(features.values))
        shift = times(flipped, self.deviations())
        return torch.addcmul(times(features, self.mean), shift, self._signs(shift))

    def moments(self, features: Sparse) -> tuple[Tensor, Tensor]:
        """Return the mean and the variance of `forward`, without drawing."""
        squares = features._replace(values=features.values.square())
        return times(features, self.mean), times(squares, torch.exp(2 * self.log_std))

    def kl(self) -> Tensor:
        """Return the divergence from the prior, at its best variances if it has groups."""
        squares = torch.addcmul(torch.exp(2 * self.log_std), self.mean, self.mean)
        if self.groups is None:
            return (squares - 1).sum() / 2 - self.log_std.sum()
        # One imaginary weight in each group stops its variance from falling to zero for good.
        counts = self.groups.bincount()[:, None] + 1
        totals = squares.new_full((len(counts), squares.shape[1]), _FIRST_STD**2)
        variances = totals.index_add(0, self.groups, squares) / counts
        return (counts * variances.log()).sum() / 2 - self.log_std.sum()
