"""The errors and the warning that Surrogate Hub raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class SurrogateError(ValueError):
    """Something that the user can put right. The message is one line and names the cause."""


class BackendError(SurrogateError):
    """A backend is missing, broken, or lacks what was asked of it."""


class NoRows(SurrogateError):
    """A table has a header at most."""


class SurrogateWarning(UserWarning):
    """A result was given, but deserves less trust than usual."""


class RunsLeftOut(SurrogateWarning):
    """A fit did without some runs."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known name, or "" if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
