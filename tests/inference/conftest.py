import pandas as pd
import pytest

import surrogate_hub as sh


@pytest.fixture(scope="session")
def plane():
    """Exact for its two outputs, which are linear in a and b. c does nothing."""
    x = sh.design({"a": (-4, 4), "b": (-4, 4), "c": (0, 1)}, 40)
    y = pd.DataFrame({"sum": x.a + x.b, "lean": x.a - 2 * x.b})
    return sh.fit(x, y, backend="numpy", mean="linear")


@pytest.fixture(scope="session")
def line():
    """y = slope t + offset, where t is a setting."""
    x = sh.design({"t": (0, 2), "slope": (-1, 5), "offset": (-2, 2)}, 50)
    return sh.fit(x, (x.slope * x.t + x.offset).rename("y"), backend="numpy", kernel="rbf")


@pytest.fixture(scope="session")
def bowl():
    x = sh.design({"a": (-1, 1), "b": (-1, 1)}, 50)
    y = {"square": x.a**2, "b_too": x.b, "radius": x.a**2 + x.b**2}
    return sh.fit(x, pd.DataFrame(y), backend="numpy", kernel="rbf")
