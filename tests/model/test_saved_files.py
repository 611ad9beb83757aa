"""Files that a release wrote, which every later version must open. Never write them anew.

Beside each is a table of what it predicted when it was written.
"""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surrogate_hub as sh

FILES = sorted((Path(__file__).parent / "saved").glob("*.npz"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_predicts_what_it_did(path):
    if "dmgp" in path.name:
        pytest.importorskip("torch")
    expected = pd.read_csv(path.with_suffix(".csv"))
    model = sh.load(path)
    predicted = model.predict(expected).to_frame()
    assert_allclose(predicted, expected[predicted.columns], rtol=1e-5)
    assert len(model.runs.y) >= 24
