"""What the reader of a report may choose. The command imports this before any library."""

from typing import NamedTuple

SCORES = {
    "crps": "CRPS",
    "rmse": "RMSE",
    "r2": "R²",
    "nlpd": "NLPD",
    "coverage_50": "50% coverage",
    "coverage_90": "90% coverage",
    "coverage": "95% coverage",
    "interval_score": "interval score",
    "calibration_error": "calibration error",
}
COLUMNS = SCORES | {
    "rank": "mean rank",
    "crps_gain": "CRPS gain",
    "rmse_gain": "RMSE gain",
    "gap": "95% gap",
    "gap_50": "50% gap",
    "lowest_coverage": "lowest 95% coverage",
}


class View(NamedTuple):
    """How to lay results out.

    Attributes:
        reference: The method that the others are compared with; by default the best baseline.
        columns: Keys of COLUMNS; by default each table's usual ones.
    """

    reference: str | None = None
    columns: tuple[str, ...] = ()

    def scores(self, *usual: str) -> list[str]:
        return [name for name in self.columns or usual if name in SCORES]
