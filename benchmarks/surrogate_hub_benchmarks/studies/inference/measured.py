"""Real measurements, and the runs of the simulators that they are matched by."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import surrogate_hub as sh

_CM_PER_MICROSECOND = 1e4  # In m/s.


class Real(NamedTuple):
    x: Any
    y: Any
    measurements: Any
    error: Any
    priors: Any = None
    constraints: Any = None


def _read(*paths: Path) -> list[Any]:
    import pandas as pd

    return [pd.read_csv(path) for path in paths]


def _some(runs: Any, size: int, seed: int) -> Any:
    return runs.sample(min(size, len(runs)), random_state=seed)


def al5083_flyer(size: int, seed: int, *paths: Path) -> Real:
    """The four velocities of each shot that SEPIA's example uses, with its errors."""
    runs, measured = _read(*paths)
    runs = _some(runs, size, seed)
    names = [f"{shot}_V{n}" for shot in ("s104", "s105", "s106") for n in (4, 6, 8, 10)]
    values = measured.rename(columns=lambda name: name.replace("_X", "_V"))[names].iloc[0]
    y = runs[names] * _CM_PER_MICROSECOND
    return Real(runs.iloc[:, :11], y, values.to_dict(), np.sqrt(0.01 * values).to_dict())


def cu_flyer(size: int, seed: int, *paths: Path) -> Real:
    """Each reading goes to the nearest time of the runs. No error is stated.

    It is taken as 3 m/s, a hundredth of the plateau, and the effect of 3.4 ns, the readings' step.
    """
    runs, measured = _read(*paths)
    runs = _some(runs, size, seed)
    y = runs.iloc[:, 12:] * _CM_PER_MICROSECOND
    times = np.array([float(name.removeprefix("v_")) for name in y])
    nearest = np.abs(measured.time_us.to_numpy()[:, None] - times).argmin(axis=1)
    values = measured.velocity_m_s.groupby(nearest).mean()
    errors = np.hypot(3, 0.0034 * np.gradient(values, times[values.index]))
    measurements = dict(zip(y.columns[values.index], values, strict=True))
    priors = {"gamma": sh.Range(1e-6, 0.1, log=True)}  # These and the order are as in the runs.
    order = ["yinf <= sinf", "sinf <= s0", "yinf <= y0", "y0 <= s0", "s0 <= y1"]
    return Real(runs.iloc[:, :12], y, measurements, errors, priors, order)


def jetscape_raa(size: int, seed: int, *paths: Path) -> Real:
    """Statistical errors are independent; systematic ones correlate along a curve, over log pT."""
    runs, measured = _read(*paths)
    runs, curve = _some(runs, size, seed), measured.output.str.split("_pt").str[0].to_numpy(str)
    own, shared = (measured[[f"{k}_low", f"{k}_high"]].to_numpy().mean(1) for k in ("stat", "sys"))
    apart = np.subtract.outer(*[np.log(measured.pt_GeV.to_numpy())] * 2)
    together = (curve[:, None] == curve) * np.exp(-np.abs(apart)) * np.outer(shared, shared)
    values = dict(zip(measured.output, measured.raa, strict=True))
    return Real(runs.iloc[:, :5], runs.iloc[:, 5:], values, np.diag(own**2) + together)


def rat_heart(size: int, seed: int, *paths: Path) -> Real:
    runs, measured = _read(*paths)
    runs, values = (
        _some(runs, size, seed),
        dict(zip(measured.output, measured["mean"], strict=True)),
    )
    return Real(runs.iloc[:, :8], runs[[*values]], values, np.sqrt(measured.variance.to_numpy()))


def ball_drop(size: int, seed: int, *paths: Path) -> Real:
    """The simulator lacks drag. The error is the scatter of the three drops from each height."""
    (measured,) = _read(*paths)
    x = sh.design({"height_m": (0.15, 4.5), "g": (4, 16)}, size, seed=seed)
    error = np.sqrt(measured.groupby("height_m").time_s.var().mean())
    return Real(x, np.sqrt(2 * x.height_m / x.g).rename("time_s"), measured, error)
