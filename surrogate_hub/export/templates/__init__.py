"""The fixed text of each format."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


def rendered(file: str, filters: Mapping[str, Callable[..., Any]], /, **values: Any) -> bytes:
    """Fill in a template. In HTML and XML, values are escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=file.endswith((".html", ".xml")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= filters
    return environment.get_template(f"{file}.jinja").render(values).encode()
