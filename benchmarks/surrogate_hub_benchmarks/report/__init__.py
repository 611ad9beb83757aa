"""From result files to text, tables and a page. A file's suffix picks its format."""

from collections.abc import Callable, Sequence
from pathlib import Path

from surrogate_hub.atomic import replacing
from surrogate_hub.errors import SurrogateError
from surrogate_hub_benchmarks.report import formats, tidy
from surrogate_hub_benchmarks.results import Results

Renderer = Callable[[Sequence[Results]], str]


def renderer_for(path: Path) -> Renderer:
    suffix = path.suffix.lower()
    if suffix == ".html":
        from surrogate_hub_benchmarks.report.page import as_html

        return as_html
    renderers: dict[str, Renderer] = {
        ".md": formats.as_markdown,
        ".tex": formats.as_latex,
        ".csv": tidy.as_csv,
        ".json": tidy.as_json,
    }
    if suffix not in renderers:
        raise SurrogateError(f"{path}: a report's name ends in {', '.join(renderers)} or .html.")
    return renderers[suffix]


def write_report(results: Sequence[Results], path: Path) -> None:
    text = renderer_for(path)(results)
    with replacing(path) as file:
        file.write(text.encode())
