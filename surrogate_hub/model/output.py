"""One output's posterior behind its scaling: encoded columns in, the modelled scale out.

The modelled scale is the user's units, or their logarithm for a logged output.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Capability, Moments, Settings
from surrogate_hub.contract.registry import registry
from surrogate_hub.errors import BackendError, SurrogateError
from surrogate_hub.gaussian import draw_centred, require_joint_memory
from surrogate_hub.kernels import Parameter
from surrogate_hub.model.calibration import Calibration
from surrogate_hub.model.flat import Flat
from surrogate_hub.model.options import PER_ROW, PLAIN_GP, Options, need
from surrogate_hub.model.scaling import Scaling, is_constant

_NOISE_MODEL_ROWS = 1000


class Normal(NamedTuple):
    """Normal distributions. Standard deviations stay finite in units where variances would not."""

    location: FloatArray
    latent_std: FloatArray
    noise_std: FloatArray


@dataclass(frozen=True)
class OutputModel:
    """One output's posterior, with its scaling and calibration.

    Attributes:
        backend: Whose posterior this is.
        log_noise: A smooth fit of the scaled log variances, if each row came with its own.
    """

    backend: str
    scaling: Scaling
    posterior: Any
    log_noise: "OutputModel | None" = None
    logged: bool = False
    calibration: Calibration | None = None

    @property
    def tails(self) -> float:
        return 0.0 if self.calibration is None else self.calibration.tails

    def _moments(self, method: str, shape: tuple[int, ...], *arguments: Any) -> Moments:
        with _blaming(self.backend, method):
            mean, latent, noise = getattr(self.posterior, method)(*arguments)
        parts = [_checked(self.backend, method, part, shape) for part in (mean, latent, noise)]
        return Moments(*parts)

    def _normal(self, scaled: FloatArray, moments: Moments) -> Normal:
        if self.calibration is not None:
            moments = self.calibration.apply(scaled, moments)
        variances = np.array(moments[1:])
        if variances.min(initial=0) < -1e-9:
            raise BackendError(f"The backend {self.backend!r} returned a negative variance.")
        stds = self.scaling.y_scale * np.sqrt(np.maximum(variances, 0))
        return Normal(self.scaling.y_shift + self.scaling.y_scale * moments.mean, *stds)

    def predict(self, x: FloatArray) -> Normal:
        if not len(x):
            return Normal(*np.empty((3, 0)))
        moments = self._predicted(scaled := self.scaling.x(x))
        if self.log_noise is not None:
            moments = moments._replace(noise_variance=self.log_noise._exponential_mean(x))
        return self._normal(scaled, moments)

    def _predicted(self, scaled: FloatArray) -> Moments:
        return self._moments("predict", (len(scaled),), scaled)

    def location(self, x: FloatArray) -> FloatArray:
        """Return the location of `predict` alone, which some backends find much sooner."""
        return self.scaling.y_shift + self.scaling.y_scale * self._mean(self.scaling.x(x))

    def _mean(self, scaled: FloatArray) -> FloatArray:
        if Capability.QUICK_MEAN not in registry().find(self.backend).capabilities:
            return self._predicted(scaled).mean
        with _blaming(self.backend, "predict_mean"):
            mean = self.posterior.predict_mean(scaled)
        return _checked(self.backend, "predict_mean", mean, (len(scaled),))

    def _widening(self, scaled: FloatArray, mean: FloatArray, latent: FloatArray) -> FloatArray:
        """Return what calibration multiplies the latent standard deviation by."""
        if self.calibration is None:
            return np.ones(len(scaled))
        latent = np.maximum(latent, 1e-100)
        wanted = self.calibration.capped(self.calibration.multiplier(scaled, mean) * latent)
        return np.sqrt(wanted / latent)

    def _exponential_mean(self, x: FloatArray) -> FloatArray:
        # The given variances scatter around the smooth fit, and it is their mean that is wanted.
        log = self.predict(x)
        return np.exp(np.minimum(log.location + log.noise_std**2 / 2, 200))

    def leave_one_out(self, x: FloatArray) -> Normal:
        """Take the training rows."""
        need(self.backend, Capability.LEAVE_ONE_OUT)
        return self._normal(self.scaling.x(x), self._moments("leave_one_out", (len(x),)))

    def gradients(self, x: FloatArray) -> Moments:
        """Return the (m, columns) derivatives of the mean and of both variances."""
        need(self.backend, Capability.GRADIENTS)
        scaling, scaled = self.scaling, self.scaling.x(x)
        slopes = np.zeros((3, *x.shape))
        own = self._moments("gradients", scaled.shape, scaled)
        if self.calibration is not None:
            own = self.calibration.apply_to_gradients(scaled, self._predicted(scaled), own)
        slopes[:, :, scaling.kept] = own / scaling.x_scale
        if self.log_noise is not None:
            level = self.log_noise._exponential_mean(x)[:, None]
            slopes[2] = level * self.log_noise.gradients(x).mean
        slopes[1:] *= scaling.y_scale
        return Moments(*(slopes * scaling.y_scale))

    def _scaled_covariance(self, x: FloatArray) -> FloatArray:
        require_joint_memory(len(x))
        with _blaming(self.backend, "covariance"):
            covariance = self.posterior.covariance(scaled := self.scaling.x(x))
        covariance = _checked(self.backend, "covariance", covariance, (len(x), len(x)))
        if self.calibration is None:
            return covariance
        mean = np.zeros(len(x)) if self.calibration.local is None else self._mean(scaled)
        widening = self._widening(scaled, mean, covariance.diagonal())
        return covariance * np.outer(widening, widening)

    def covariance(self, x: FloatArray) -> FloatArray:
        need(self.backend, Capability.COVARIANCE)
        return self._scaled_covariance(x) * self.scaling.y_scale**2

    def deviations(self, x: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        """Return (count, m) joint draws of the latent function, less its mean."""
        need(self.backend, Capability.DRAWS, Capability.COVARIANCE)
        if Capability.DRAWS not in registry().find(self.backend).capabilities:
            return self.scaling.y_scale * draw_centred(self._scaled_covariance(x), count, rng)
        with _blaming(self.backend, "sample"):
            draws = self.posterior.sample(scaled := self.scaling.x(x), count, rng)
        draws = _checked(self.backend, "sample", draws, (count, len(x)))
        mean, latent, _ = self._predicted(scaled)
        return self.scaling.y_scale * self._widening(scaled, mean, latent) * (draws - mean)

    def log_likelihood(self, rows: int) -> float:
        need(self.backend, Capability.LIKELIHOOD)
        return float(self.posterior.log_likelihood() - rows * np.log(self.scaling.y_scale))

    def can_absorb(self, x: FloatArray, y: FloatArray) -> bool:
        """Say whether this model could describe all these runs without learning anything anew."""
        if isinstance(self.posterior, Flat) or (self.logged and y.min() <= 0):
            return False
        return bool(is_constant(np.delete(x, self.scaling.kept, axis=1)).all())

    def conditioned(self, x: FloatArray, y: FloatArray, noise: FloatArray | None) -> "OutputModel":
        scaling, y = self.scaling, np.log(y) if self.logged else y
        with _blaming(self.backend, "condition"):
            posterior = self.posterior.condition(
                scaling.x(x), scaling.y(y), scaling.variance(noise)
            )
        return replace(self, posterior=posterior)


def fit_output(
    options: Options,
    x: FloatArray,
    y: FloatArray,
    noise: FloatArray | None,
    rng: np.random.Generator,
) -> OutputModel:
    scaling = Scaling.choose(x, y, options.kernel, options.known_mean)
    given: dict[str, Any] = dict(options.own)
    if options.kernel is not None:
        given["kernel"] = scaling.kernel(options.kernel)
    if options.mean is not None:
        given["mean"] = options.mean_name
    if isinstance(options.noise, Parameter):
        given["noise"] = options.noise.scaled(1 / scaling.y_scale / scaling.y_scale)
    elif options.noise not in (None, PER_ROW):
        given["noise"] = options.noise
    with _blaming(options.backend, "its constructor"):
        surrogate = registry().find(options.backend).build(given)
    if _is_flat(options, y):
        scaling = replace(scaling, y_shift=float(y[0]), y_scale=float(abs(y[0])) or 1.0)
        return OutputModel(options.backend, scaling, Flat(len(y)))

    noise = scaling.variance(noise)
    log_noise = None if noise is None else _fit_log_noise(x, noise, rng.spawn(1)[0])
    with _blaming(options.backend, "fit"):
        posterior = surrogate.fit(scaling.x(x), scaling.y(y), rng=rng, noise_variance=noise)
    return OutputModel(options.backend, scaling, posterior, log_noise)


def _is_flat(options: Options, y: FloatArray) -> bool:
    """Say whether y is constant, and nothing that the user stated gives it a spread."""
    if not is_constant(y) or options.known_mean not in (None, y[0]) or options.noise == PER_ROW:
        return False
    stated = [slot.parameter for slot in options.kernel.slots] if options.kernel else []
    stated += [options.noise] if isinstance(options.noise, Parameter) else []
    return not any(p.bounds[0] or (p.fixed and p.value) for p in stated)


def _fit_log_noise(x: FloatArray, noise: FloatArray, rng: np.random.Generator) -> OutputModel:
    least = noise[noise > 0].min(initial=np.inf)
    settings = Settings.of(x, np.maximum(noise, least if least < np.inf else 1e-14), None)
    rows = rng.permutation(len(settings))[:_NOISE_MODEL_ROWS]
    return fit_output(PLAIN_GP, settings.x[rows], np.log(settings.y[rows]), None, rng)


@contextmanager
def _blaming(backend: str, method: str) -> Iterator[None]:
    try:
        yield
    except (SurrogateError, MemoryError):
        raise
    except Exception as error:
        raise BackendError(f"The backend {backend!r} failed in {method}: {error!r}.") from error


def _checked(backend: str, method: str, result: Any, shape: tuple[int, ...]) -> FloatArray:
    array = np.asarray(result, dtype=np.float64)
    if array.shape != shape:
        raise BackendError(
            f"The backend {backend!r} returned shape {array.shape} from {method}, not {shape}."
        )
    if not np.isfinite(array).all():
        raise BackendError(f"The backend {backend!r} returned NaN or infinity from {method}.")
    return array
