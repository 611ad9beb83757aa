"""A curve for each run: when an epidemic peaks, and how high, with intervals for both."""

import numpy as np
from scipy.integrate import solve_ivp

import surrogate_hub as sh

DAYS = np.arange(1, 121)
BOUNDS = {"contact": (0.35, 0.7), "recovery": (0.1, 0.18)}


def infectious(contact, recovery):
    def rates(_, state):
        susceptible, ill = state
        return -contact * susceptible * ill, (contact * susceptible - recovery) * ill

    return solve_ivp(rates, (0, 120), (1, 1e-5), t_eval=DAYS, rtol=1e-8, atol=1e-12).y[1]


x = sh.design(BOUNDS, 25)
model = sh.fit(x, {"ill": [infectious(*row) for row in x.to_numpy()]})

new = {"contact": 0.5, "recovery": 0.15}
draws, truth = model.sample(new, 1000)[:, 0], infectious(**new)
low, high = np.quantile(draws.max(axis=1), [0.025, 0.975])
print(f"Peak share: {low:.5f} to {high:.5f}; simulated {truth.max():.5f}")
print(f"Peak day: {DAYS[model(new).argmax()]}; simulated {DAYS[truth.argmax()]}")
sh.plots.field(model, at=new).savefig("epidemic.png")
