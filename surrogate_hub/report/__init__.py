"""One HTML file that says whether a model can be trusted, and which inputs matter."""

from surrogate_hub.report.findings import Origin
from surrogate_hub.report.page import write_report

__all__ = ["Origin", "write_report"]
