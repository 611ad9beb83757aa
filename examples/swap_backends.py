"""Only the backend's name changes: the same call, the same answers and the same kind of file.

It uses whichever of the exact GPs are installed.
"""

import numpy as np

import surrogate_hub as sh

x = sh.design([(0, 3), (0, 1)], 40)
y = np.random.default_rng(0).normal(np.sin(2 * x[:, 0]) * np.exp(x[:, 1]), 0.05)

for name, info in sh.backends().items():
    if sh.Capability.EXACT not in info.capabilities:
        continue
    if not info.installed:
        print(f"{name} is missing: {info.install}")
        continue
    model = sh.fit(x, y, backend=name)
    model.save(f"{name}.npz")  # It loads without the library that fitted it.
    prediction = sh.load(f"{name}.npz").predict([[1.0, 0.5]])
    print(
        f"{name:9} {prediction.mean[0]:.4f} ± {prediction.std[0]:.4f},",
        f"log likelihood {model.log_likelihood:.2f}, native {type(model.native).__name__}",
    )

# Different models do give different answers. Cross-validation says which suits these runs.
rough = {"backend": "numpy", "kernel": "matern12"}
print("", sh.compare(x, y, {"auto": {}, "numpy": {}, "rough": rough}), sep="\n")
