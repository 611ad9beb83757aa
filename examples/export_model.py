"""Export a model as ONNX, C, an FMU and a page, and run the ONNX model beside the original."""

import numpy as np
import onnxruntime
import pandas as pd

import surrogate_hub as sh

CONDUCTIVITY = {"aluminium": 205.0, "copper": 400.0, "steel": 50.0}  # W / (m K)


def fin_heat(runs):
    """The heat, in watts per kelvin, that a pin fin gives to air."""
    k, diameter = runs["metal"].map(CONDUCTIVITY), runs["diameter_mm"] / 1000
    m = np.sqrt(4 * 60 / (k * diameter))
    return k * np.pi * diameter**2 / 4 * m * np.tanh(m * runs["length_mm"] / 1000)


bounds = {"length_mm": (10, 120), "diameter_mm": (2, 8), "metal": list(CONDUCTIVITY)}
runs = sh.design(bounds, 60)
model = sh.fit(runs, fin_heat(runs).rename("heat_W_K"))
for suffix in ("onnx", "c", "fmu", "html"):
    model.export(f"fin.{suffix}")

session = onnxruntime.InferenceSession("fin.onnx")
print("Levels:", session.get_modelmeta().custom_metadata_map["levels"])
median, mean, std = session.run(None, {"x": np.array([[50.0, 4.0, 1]])})  # Copper is level 1.
new = pd.DataFrame({"length_mm": [50.0], "diameter_mm": [4.0], "metal": ["copper"]})
print(f"Simulator: {fin_heat(new).item():.6f}")
print(f"Python: {model(new).item():.6f} +- {model.predict(new).std.item():.6f}")
print(f"ONNX: {median.item():.6f} +- {std.item():.6f}")
print("Open fin.html in a browser.")
