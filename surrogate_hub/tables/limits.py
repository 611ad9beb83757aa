"""The largest tables that are read."""

from surrogate_hub.errors import SurrogateError

MAX_BYTES = 1_000_000_000  # After unpacking.
MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 50_000_000
MAX_SHEET_CELLS = 20_000_000  # From A1 to a sheet's last row and column, empty cells included.
MAX_LEVELS = 100  # Each level of a category costs the model an input.


def check_size(source: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise SurrogateError(f"{source} is too large: it has more than {limit:,} {unit}.")
