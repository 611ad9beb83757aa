"""A whole study of a simulator with several outputs: fit, judge, and find the inputs that matter.

The simulator throws a ball straight up through the air.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import surrogate_hub as sh

BOUNDS = {
    "speed_m_s": (10, 60),
    "mass_kg": (0.05, 0.6),
    "diameter_m": (0.05, 0.25),
    "drag": (0.4, 0.5),
    "air_kg_m3": (1.1, 1.3),
}


def simulate(x: pd.DataFrame) -> pd.DataFrame:
    area = np.pi * x.diameter_m**2 / 4
    terminal = np.sqrt(2 * 9.81 * x.mass_kg / (x.air_kg_m3 * x.drag * area))
    ratio = x.speed_m_s / terminal
    return pd.DataFrame(
        {
            "height_m": terminal**2 / (2 * 9.81) * np.log1p(ratio**2),
            "flight_s": terminal / 9.81 * (np.arctan(ratio) + np.arcsinh(ratio)),
            "braking_g": 1 + ratio**2,
        }
    )


x, x_test = sh.design(BOUNDS, 160, seed=0), sh.design(BOUNDS, 200, seed=1)
y, y_test = simulate(x), simulate(x_test)

# One exact GP for each output. Scaling is automatic, and results come back in these units.
model = sh.fit(x, y, backend="numpy", kernel="rbf", log=["height_m", "braking_g"])
print(model.summary(), end="\n\n")

football = {"speed_m_s": 25, "mass_kg": 0.43, "diameter_m": 0.22, "drag": 0.45, "air_kg_m3": 1.2}
point = pd.DataFrame([football])
print("A football:", model.predict(point).to_frame().iloc[0].to_string(), sep="\n")
heights = model.sample(point, 2000, noise=True)[:, 0, 0]
print(f"Its height in 2,000 draws: {heights.mean():.2f} ± {heights.std():.2f} m")
print(f"Its simulated height: {simulate(point).height_m[0]:.2f} m\n")

# Is it right on runs that it has not seen, and would more runs help?
found = sh.diagnose(model, x_test, y_test)
curve = sh.learning_curve(found)
print(found, curve, sep="\n\n")
print("Runs:", curve.runs, "\nLack of data about the height, m:", curve.latent_std[:, 0].round(3))

indices = sh.sobol(model, BOUNDS, samples=1024, draws=50)
print(f"\n{indices}")
indices.to_frame().to_csv("study_sobol.csv", index=False)

figure, rows = plt.subplots(3, 7, figsize=(26, 10), layout="constrained")
for output, ax in zip(model.outputs, rows, strict=True):
    sh.plots.predictive(model, output, at=football, ax=ax[0])
    sh.plots.learning_curve(curve, output, ax=ax[1])
    sh.plots.parity(found, output, ax=ax[2])
    sh.plots.error_histogram(found, output, ax=ax[3])
    sh.plots.qq(found, output, ax=ax[4])
    sh.plots.residuals(found, output, ax=ax[5])
    sh.plots.sobol(indices, output, ax=ax[6])
figure.savefig("study.png", dpi=70)
