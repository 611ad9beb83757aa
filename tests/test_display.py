from xml.etree import ElementTree

import pytest

from surrogate_hub.display import Displayed, Grid


class Result(Displayed):
    def __init__(self, *blocks):
        self.blocks = blocks

    def _blocks(self):
        return self.blocks


def test_a_title_sits_on_its_table():
    result = Result("Done.", "Title", Grid(["name", "value"], [["a", 0.123456], ["bb", 10]]))
    assert repr(result) == "Done.\n\nTitle\nname   value\na     0.1235\nbb        10"


@pytest.mark.parametrize("width", [20, 47, 80, 200])
def test_nothing_is_wider_than_the_terminal_and_no_number_is_lost(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    rows = [[f"{'long ' * 30}{i}", *range(1000 + 50 * i, 1050 + 50 * i)] for i in range(3)]
    header = ["", "wide " * 50, *(f"y{j}" for j in range(49))]
    text = repr(Result("word " * 90 + "x" * 300, Grid(header, rows)))
    assert max(map(len, text.splitlines())) == width
    assert set(map(str, range(1000, 1150))) <= set(text.split())


def test_names_stay_text_in_a_notebook():
    name = "<script>$a$ & \x1b"
    page = Result(name, Grid([name, "n"], [[name, 2.5]]))._repr_html_()
    texts = [each.text for each in ElementTree.fromstring(f"<div>{page}</div>").iter()]
    assert texts.count("<script>$a$ & \\x1b") == 3
    assert "2.5" in texts
