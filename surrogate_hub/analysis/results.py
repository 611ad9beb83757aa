"""Refusing one kind of result where another is needed."""

from surrogate_hub.errors import SurrogateError


def require_result(given: object, kind: type, maker: str) -> None:
    """Refuse anything but a `kind`, which the function `maker` returns."""
    if not isinstance(given, kind):
        raise SurrogateError(
            f"The first argument must be the {kind.__name__} that sh.{maker} returns, "
            f"not {type(given).__name__}."
        )
