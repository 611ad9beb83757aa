"""Prints the figures in docs/sensitivity.md and docs/diagnostics.md.

python tests/analysis/measure.py ishigami | forecast | salib FOLDER

FOLDER holds the autoinjector's training_data.xlsx and test_data.xlsx.
"""

import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from test_sobol import CUBE, FIRST, TOTAL, fit_ishigami, holds

import surrogate_hub as sh


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def autoinjector(path):
    table = sh.read_table(path).take(slice(1000))
    return table.select(table.names[:10]), table.select(table.names[10:])


def ishigami():
    for backend, runs, designs in (("numpy", 300, 20), ("auto", 300, 5), ("numpy", 100, 20)):
        found = [sh.sobol(fit_ishigami(runs, s, backend), CUBE, seed=s) for s in range(designs)]
        error = max(np.abs([f.first - FIRST, f.total - TOTAL]).max() for f in found)
        held = np.array(
            [[holds(f.first_interval, FIRST), holds(f.total_interval, TOTAL)] for f in found]
        )
        print(f"{backend}, {runs} runs: error {error:.4f}, {held.sum()} of {held.size} held")


def forecast():
    import uqtestfuns

    names = "Borehole OTLCircuit Piston WingWeight Franke1 McLainS1 Alemazkoor2D DampedCosine"
    for backend, sizes in (("numpy", (30, 60, 120)), ("auto", (40, 80))):
        places = [
            forecast_place(getattr(uqtestfuns, name)(), runs, noise, backend)
            for name, runs, noise in product(names.split(), sizes, (0, 0.1))
        ]
        print(backend, "below, within and above the range:", np.bincount(places, minlength=3))


def forecast_place(function, runs, noise, backend):
    rng = np.random.default_rng(runs)
    marginals = function.prob_input.marginals
    x = np.column_stack([each.icdf(rng.random(2 * runs + 2000)) for each in marginals])
    y = function(x) + noise * function(x).std() * rng.standard_normal(len(x))
    first, doubled = (sh.fit(x[:n], y[:n], backend=backend) for n in (runs, 2 * runs))
    actual = sh.validate(doubled, x[-2000:], y[-2000:]).rmse
    return np.searchsorted(sh.learning_curve(first).rmse_interval(2 * runs), actual)


def salib(folder):
    from SALib.analyze.sobol import analyze
    from SALib.sample.sobol import sample
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    model = sh.fit(*autoinjector(Path(folder, "training_data.xlsx")), backend="numpy")
    x, peers = model.runs.x, []
    for y, found in zip(model.runs.y.T, model.hyperparameters.values(), strict=True):
        kernel = found["variance"] * RBF(list(found["lengthscale"].values()))
        peer = GaussianProcessRegressor(kernel, alpha=found["noise_variance"], optimizer=None)
        peers.append(peer.fit(x, y - found["mean"]))
    problem = {"num_vars": 10, "names": model.inputs, "bounds": np.c_[x.min(0), x.max(0)]}

    def theirs():
        rows = sample(problem, 512, calc_second_order=False)
        return [analyze(problem, peer.predict(rows), calc_second_order=False) for peer in peers]

    for name, work in (("SALib", theirs), ("ours", lambda: sh.sobol(model, samples=512, draws=0))):
        print(f"{name}: {np.median([timed(work)[1] for _ in range(5)]):.3f} s")


if __name__ == "__main__":
    jobs = {"ishigami": ishigami, "forecast": forecast, "salib": salib}
    jobs[sys.argv[1]](*sys.argv[2:])
