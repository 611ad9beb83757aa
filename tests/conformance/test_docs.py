import re
from pathlib import Path

from surrogate_hub_conformance.capabilities import page
from surrogate_hub_conformance.checks import CHECKS

from surrogate_hub import Capability

DOCS = Path(__file__).resolve().parents[2] / "docs"


def first_column(name):
    return re.findall(r"^\| `(\w+)` \|", (DOCS / name).read_text(), re.MULTILINE)


def test_the_capabilities_page_is_current():
    remedy = "Run: python -m surrogate_hub_conformance.capabilities > docs/capabilities.md"
    assert (DOCS / "capabilities.md").read_text() == page() + "\n", remedy


def test_every_check_is_described():
    assert set(CHECKS) <= set(first_column("conformance.md"))


def test_every_capability_is_described():
    assert set(Capability) <= set(first_column("plugins.md"))
