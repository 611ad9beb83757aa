"""The `--bounds` option, for every command that takes a space of inputs."""

from collections.abc import Callable, Sequence

import click

from surrogate_hub.cli.options import Command

Ranges = dict[str, tuple[float | None, ...]]


def by_name(_: click.Context, __: object, typed: Sequence[str]) -> dict[str, str]:
    stated: dict[str, str] = {}
    for text in typed:
        # A name may hold "=", and so may the arguments of a distribution that ends the text.
        before = text.rfind("(") if text.endswith(")") else len(text)
        name = text[:before].rpartition("=")[0]
        if not name:
            raise click.BadParameter(f"{text!r} is not NAME=LOW:HIGH, or another NAME=VALUES.")
        if name in stated:
            raise click.BadParameter(f"{name!r} is stated twice.")
        stated[name] = text[len(name) + 1 :]
    return stated


def read_ranges(context: click.Context, option: object, typed: Sequence[str]) -> Ranges:
    ranges = {}
    for name, text in by_name(context, option, typed).items():
        try:
            low, high = text.split(":")
            ranges[name] = tuple(float(end) if end.strip() else None for end in (low, high))
        except ValueError:
            raise click.BadParameter(f"{text!r} is not LOW:HIGH, LOW: or :HIGH.") from None
    return ranges


def bounds_option(*, required: bool = False) -> Callable[[Command], Command]:
    return click.option(
        "--bounds",
        multiple=True,
        required=required,
        metavar="NAME=VALUES",
        callback=by_name,
        help="An input's values: 1:20, 1:20:log, 1:8:int, 5, a,b,c or 'norm(5,0.2)'. Repeatable."
        + ("" if required else "  [default: as in the runs]"),
    )
