import numpy as np
import pandas as pd
import pytest
from samples import mixed_frames

import surrogate_hub as sh


@pytest.fixture(scope="session")
def awkward():
    """Runs whose names and levels look like markup or mathematics, or are not Latin."""
    x, y = mixed_frames(45)
    x.columns, y.columns = ["<b>p</b>", "$\\frac{gap$", "合金"], ["cost $a_$ & <i>", "время"]
    x["合金"] = x["合金"].map({"brass": "$x^$", "iron": "<script>", "zinc": "цинк"})
    return pd.concat([x, y], axis=1)


@pytest.fixture(scope="session")
def model(awkward):
    return sh.fit(awkward.iloc[:, :3], awkward.iloc[:, 3:], backend="numpy", log=["время"])


@pytest.fixture(scope="session")
def surface():
    x = np.random.default_rng(0).random((30, 2))
    return sh.fit(x, np.sin(5 * x[:, 0]) + 0.1 * x[:, 1], backend="numpy")
