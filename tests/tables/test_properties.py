"""What holds for any table: it reads back as written, and damage never gives a traceback."""

import csv
import gzip
import io
import re
import zipfile
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import InputSchema, delimited, read_table, write_csv
from surrogate_hub.tables.names import fold, tidy

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")

# Each has a letter that makes it a word, and not a number, a unit in brackets or an empty cell.
words = st.builds("{}q{}".format, *[st.text(" =+-@,;\"'\n#1.é水", max_size=3)] * 2)
floats = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9999, 9999).map(float)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@st.composite
def frames(draw):
    """A column of labels, among two that are full of numbers and one with failed runs."""
    rows = draw(st.integers(2, 7))
    kinds = draw(st.permutations([words, floats, floats, floats | st.just(np.nan)]))
    names = draw(st.lists(words, min_size=4, max_size=4, unique_by=lambda name: fold(tidy(name))))
    cells = [draw(st.lists(kind, min_size=rows, max_size=rows)) for kind in kinds]
    if kinds[0] is words:  # Beside the run "q", a line that starts "#q" is one commented out.
        cells[0] = [re.sub(r"^\s*#", "q#", cell) for cell in cells[0]]
    return pd.DataFrame(dict(zip(names, cells, strict=True)))


def assert_same(table, frame, rtol=0):
    assert [table.find(tidy(name)) for name in frame] == list(range(len(table.names)))
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype == np.float64:
            np.testing.assert_allclose(table.numbers(position), column, rtol=rtol)
        else:
            labels, codes = table.distinct(position)
            assert [labels[code] for code in codes] == list(map(tidy, column))


@settings(max_examples=150)
@given(frames(), st.data())
def test_text_reads_back_however_it_was_saved(folder, frame, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    separator, decimal = one_of(",.", ";,", ";.", "\t.", "\t,")
    end = one_of("\n", "\r\n")
    quoting = one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    text = one_of("", "\ufeff") + one_of("", f"Runs of May{end}{end}")
    text += frame.to_csv(
        sep=separator, decimal=decimal, quoting=quoting, lineterminator=end, index=False
    )
    text += one_of("", end, f"{end}Exported by Kim")
    (folder / "runs.csv").write_bytes(text.encode())
    with patch.object(delimited, "_CHUNK_ROWS", one_of(1, 3, 100)):
        try:
            table = read_table(folder / "runs.csv")
        except SurrogateError as error:
            assert "could be thousands or decimals" in str(error)
            table = read_table(folder / "runs.csv", decimal=decimal)
    assert_same(table, frame)


@given(frames())
def test_what_we_write_reads_back_and_holds_no_formula(folder, frame):
    write_csv(dict(frame.items()), file := io.BytesIO())
    (folder / "written.csv").write_bytes(file.getvalue())
    assert_same(read_table(folder / "written.csv", decimal="."), frame)
    for separator in ",;\t":  # A spreadsheet splits at its own locale's separator.
        text = io.StringIO(file.getvalue().decode("utf-8-sig"), newline="")
        rows = csv.reader(text, delimiter=separator)
        for cell in (cell.lstrip() for row in rows for cell in row):
            assert not re.match(r"[=+@]|-(?!\d)", cell)


@settings(max_examples=25)
@given(frames())
def test_parquet_and_workbooks_read_back(folder, frame):
    frame = frame.rename(columns=tidy)
    frame.to_parquet(folder / "runs.parquet")
    assert_same(read_table(folder / "runs.parquet"), frame)
    # The writer would store a leading = as a formula, and keeps 16 digits.
    frame = frame.rename(columns="a{}".format).map(
        lambda cell: f"a{cell}" if isinstance(cell, str) else cell / 2
    )
    frame.to_excel(folder / "runs.xlsx", index=False)
    assert_same(read_table(folder / "runs.xlsx"), frame, rtol=1e-15)


def read_or_refuse(path):
    """Return the file's numbers, or None if it was refused as it should be."""
    try:
        table = read_table(path, expected=["a"])
        return InputSchema.infer(table).read(table)
    except SurrogateError as error:
        assert path.name in str(error) and "\n" not in str(error)
        return None


@settings(max_examples=300)
@given(st.text('ab01.,;\t\n\r" -#\0', max_size=40))
def test_any_text_is_read_or_refused_in_one_line(folder, text):
    (folder / "any.csv").write_bytes(text.encode())
    x = read_or_refuse(folder / "any.csv")
    assert x is None or np.isfinite(x).all()


@pytest.fixture(scope="module")
def whole(folder):
    frame = pd.DataFrame({"a": [0.5, 2, -3], "b": ["tin", "zinc", "tin"], "c": [1, 2, 3]})
    frame.to_excel(folder / "whole.xlsx", index=False)
    frame.to_parquet(folder / "whole.parquet", write_page_checksum=True)
    (folder / "whole.gz").write_bytes(gzip.compress(frame.to_csv().encode()))
    return {suffix: folder / f"whole.{suffix}" for suffix in ("xlsx", "parquet", "gz")}


def damage(data, content):
    """Cut the bytes short, or change one."""
    place = data.draw(st.integers(0, 2**32)) * 7919 % len(content)  # Spread over the whole file.
    if data.draw(st.integers(0, 3)) == 0:
        return content[:place]
    changed = content[place] ^ data.draw(st.integers(1, 255))
    return content[:place] + bytes([changed]) + content[place + 1 :]


@pytest.mark.parametrize("suffix", ["xlsx", "gz", "parquet"])
@given(data=st.data())
def test_a_damaged_file_is_refused_or_harmless(whole, suffix, data):
    path = whole[suffix].with_stem("damaged")
    path.write_bytes(damage(data, whole[suffix].read_bytes()))
    x = read_or_refuse(path)
    if x is not None and suffix != "parquet":  # No checksum covers a Parquet file's footer.
        assert_array_equal(x, read_or_refuse(whole[suffix]))


@given(st.sampled_from(["xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"]), st.data())
def test_a_badly_written_workbook_is_read_or_refused(whole, part, data):
    path = whole["xlsx"].with_stem("bad")
    with zipfile.ZipFile(whole["xlsx"]) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, damage(data, content) if name == part else content)
    x = read_or_refuse(path)
    assert x is None or np.isfinite(x).all()


def test_a_label_that_looks_like_a_number_and_a_comment_stays(folder):
    (folder / "bolts.csv").write_text("load,y,bolt\n1,2.5,M6\n2,3.5,6 #long\n3,4.5,M8\n")
    labels, codes = read_table(folder / "bolts.csv").distinct(2)
    assert [labels[code] for code in codes] == ["M6", "6 #long", "M8"]
