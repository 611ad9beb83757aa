"""Each backend against the best baseline, case by case. A case is a problem at a size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from surrogate_hub.analysis.comparison import NEGLIGIBLE_SHARE_OF_SPREAD

CASE = ["group", "problem", "size"]
_COLUMNS = [
    *(*CASE, "method", "kind", "peer", "crps", "peer_crps", "crps_ratio", "rmse_ratio"),
    *("loses", "error", "coverage", "coverage_50"),
]


def against_best_peer(cells: Any) -> Any:
    """Return a row for each case and method. A ratio above 1 means less error than any peer.

    The best peer is picked on its mean over seeds, for CRPS and for RMSE separately. Ratios use
    the seeds that both have. `error` is the standard error of their paired difference in CRPS.
    """
    rows = [row for _, case in cells.groupby(CASE, sort=False) for row in _of_case(case)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _of_case(case: Any) -> Iterator[dict[str, Any]]:
    peers = case.loc[case["kind"] == "baseline", "method"].unique()
    crps, rmse = (case.pivot(index="seed", columns="method", values=s) for s in ("crps", "rmse"))
    for method, own in case.groupby("method", sort=False):
        row = own.iloc[0][[*CASE, "method", "kind"]].to_dict()
        row |= own[["coverage", "coverage_50"]].mean().to_dict() | {"loses": False}
        if len(peers):
            peer, ours, theirs = _paired(crps, method, peers)
            floored = [each.clip(lower=NEGLIGIBLE_SHARE_OF_SPREAD) for each in (ours, theirs)]
            row |= {
                "peer": peer,
                "crps": ours.mean(),
                "peer_crps": theirs.mean(),
                "crps_ratio": _ratio(ours, theirs),
                "rmse_ratio": _ratio(*_paired(rmse, method, peers)[1:]),
                "loses": bool(floored[0].mean() > 1.01 * floored[1].mean()),
                "error": (ours - theirs).sem(),
            }
        yield row


def _paired(by_seed: Any, method: str, peers: Any) -> tuple[str, Any, Any]:
    peer = by_seed[peers].mean().idxmin()
    both = by_seed[method].notna() & by_seed[peer].notna()
    return peer, by_seed.loc[both, method], by_seed.loc[both, peer]


def _ratio(ours: Any, theirs: Any) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.divide(theirs.mean(), ours.mean()))
