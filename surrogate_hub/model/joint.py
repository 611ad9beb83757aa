"""One output's draws, covariance and slopes at encoded rows, in the user's units."""

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.output import Normal, OutputModel
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.model.tails import draw_widths


def prediction_of(part: OutputModel, modelled: Normal, name: str = "y") -> Prediction:
    columns = Normal(*(each[:, None] for each in modelled))
    return Prediction(columns, [name], [part.logged], is_vector=True, tails=part.tails)


def draws(
    part: OutputModel,
    x: FloatArray,
    count: int,
    rng: np.random.Generator,
    noise: FloatArray | None,
) -> FloatArray:
    """Return (count, m) draws; of new runs if given `noise`, the variances known or else NaN."""
    location, latent, scatter = part.predict(x)
    if noise is not None:
        scatter = np.where(np.isnan(noise), scatter, np.sqrt(noise))
    prediction = prediction_of(part, Normal(location, latent, scatter))
    tails = prediction.shape_of_tails.ravel()
    # A whole function shares one width, so that it stays as smooth as the kernel.
    values = location + part.deviations(x, count, rng) * draw_widths(tails, (count, 1), rng)
    if noise is not None:
        values += (
            scatter * rng.standard_normal(values.shape) * draw_widths(tails, values.shape, rng)
        )
    elif part.logged:  # The average of runs lies above their median.
        lifts = (
            prediction.log_of_mean_over_median(s[:, None])
            for s in (np.hypot(latent, scatter), latent)
        )
        values += np.subtract(*lifts)[:, 0]
    return np.exp(values) if part.logged else values


def covariance(part: OutputModel, x: FloatArray) -> FloatArray:
    matrix = part.covariance(x)
    if not part.logged:
        return matrix
    relative = np.expm1(matrix)
    own = np.sqrt(np.maximum(relative.diagonal(), np.finfo(float).tiny))
    scale = prediction_of(part, part.predict(x)).latent_std / own
    return relative * scale * scale[:, None]


def slope(part: OutputModel, x: FloatArray, of: str) -> FloatArray:
    """Apply the chain rule from the modelled mean and variances to one part of a Prediction."""
    if of not in ("mean", "median", "std", "latent_std"):
        raise SurrogateError(f"of must be 'mean', 'median', 'std' or 'latent_std', not {of!r}.")
    d_location, d_latent, d_noise = part.gradients(x)
    if not part.logged and of in ("mean", "median"):
        return d_location
    location, *stds = part.predict(x)

    def value(stds: list[FloatArray]) -> FloatArray:
        return getattr(prediction_of(part, Normal(location, *stds)), of)[:, None]

    # A logged output is exp(location) times a closed form in the two variances, whose partial
    # derivatives a central difference gives to about nine digits.
    total = part.logged * value(stds) * d_location
    for i, d_variance in enumerate((d_latent, d_noise)):
        up, down = (
            value([*stds[:i], stds[i] * (1 + h) ** 0.5, *stds[i + 1 :]]) for h in (1e-4, -1e-4)
        )
        change = 2e-4 * stds[i][:, None] ** 2
        total += np.divide(up - down, change, np.zeros(change.shape), where=change > 0) * d_variance
    return total
