"""From result files to text, tables and a page. A file's suffix picks its format."""

from collections.abc import Callable, Sequence
from pathlib import Path

from surrogate_hub.atomic import replacing
from surrogate_hub.errors import SurrogateError
from surrogate_hub_benchmarks.report import formats, latex, tidy
from surrogate_hub_benchmarks.report.summary import as_summary
from surrogate_hub_benchmarks.results import Results
from surrogate_hub_benchmarks.view import View

Renderer = Callable[[Sequence[Results], View], str]


def renderer_for(path: Path) -> Renderer:
    suffix = path.suffix.lower()
    if suffix == ".html":
        from surrogate_hub_benchmarks.report.page import as_html

        return as_html
    renderers: dict[str, Renderer] = {
        ".md": formats.as_markdown,
        ".tex": latex.as_latex,
        ".csv": lambda results, _: tidy.as_csv(results),
        ".json": lambda results, _: tidy.as_json(results),
    }
    if suffix not in renderers:
        raise SurrogateError(f"{path}: a report's name ends in {', '.join(renderers)} or .html.")
    return renderers[suffix]


def write_report(
    results: Sequence[Results], path: Path, view: View, *, is_summary: bool = False
) -> None:
    text = (as_summary if is_summary else renderer_for(path))(results, view)
    with replacing(path) as file:
        file.write(text.encode())
