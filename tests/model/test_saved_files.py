"""Files in each format, which every later version must open. Never write them anew.

Beside each is a table of what it predicted when it was written.
"""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import bump

import surrogate_hub as sh

FILES = sorted((Path(__file__).parent / "saved").glob("*.npz"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_predicts_what_it_did(path):
    for backend in ("dmgp", "gpjax", "gpytorch"):
        if backend in path.name and not sh.backends()[backend].installed:
            pytest.skip(f"needs the backend {backend}")
    expected = pd.read_csv(path.with_suffix(".csv"))
    model = sh.load(path, kernel=bump if "custom" in path.name else None)
    predicted = model.predict(expected).to_frame()
    # vecchia solves its trend again on loading, which another CPU's rounding moves by about 4e-5.
    tolerance = 2e-4 if "vecchia" in path.name else 1e-5
    assert_allclose(predicted, expected[predicted.columns], rtol=tolerance)
    assert len(model.runs.y) >= 24
