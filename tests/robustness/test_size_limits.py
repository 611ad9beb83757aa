"""A small file that stands for a huge one is refused by a process with little memory to spare."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet
from samples import noisy_runs

import surrogate_hub as sh

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")

# Answers each command line on its input. Were it to run out of memory, the message would differ.
CAPPED = """
import json, resource, sys
import psutil, pyarrow.parquet, python_calamine
from click.testing import CliRunner
from surrogate_hub.cli import main

cap = psutil.Process().memory_info().vms + 500_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for line in sys.stdin:
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    print(json.dumps([result.exit_code, result.stderr]), flush=True)
"""


@pytest.fixture(scope="module")
def refusal():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CAPPED], **pipes) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            status, message = json.loads(process.stdout.readline())
            assert (status, message.count("\n")) == (1, 1), message
            return message

        yield ask


def with_part(path, name, change):
    """Rewrite or add one part of a zip archive."""
    with zipfile.ZipFile(path) as archive:
        parts = {each: archive.read(each) for each in archive.namelist()}
    parts[name] = change(parts.get(name))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for each, content in parts.items():
            archive.writestr(each, content)


def hollow_file(path):
    with open(path, "wb") as file:
        file.truncate(2 * 10**9)


def workbook_reaching(address):
    def write(path):
        book = openpyxl.Workbook()
        book.active.append(["x", "y"])
        book.active[address] = 1
        book.save(path)

    return write


def workbook_repeating_long_text(path):
    workbook_reaching("A2")(path)
    rows = b"".join(b'<row><c r="A%d" t="s"><v>0</v></c></row>' % n for n in range(3, 40_000))
    end = b"</sheetData>"
    with_part(path, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(end, rows + end))
    text = b"<sst><si><t>" + b"a" * 32_000 + b"</t></si></sst>"
    with_part(path, "xl/sharedStrings.xml", lambda _: text)


def parquet_of(rows, columns):
    empty = {f"column {j}": pa.nulls(rows) for j in range(columns)}
    return lambda path: parquet.write_table(pa.table(empty), path)


def text(content):
    return lambda path: path.write_bytes(content())


TABLES = {
    "bytes.csv": (hollow_file, "more than 1,000,000,000 bytes"),
    "rows.csv": (text(lambda: b"x,y" + b"\n" * 10_000_001), "more than 10,000,000 rows"),
    "columns.csv": (text(lambda: b"x," * 10_001), "more than 10,000 columns"),
    "cells.csv": (text(lambda: (b"," * 100 + b"\n") * 500_000), "more than 50,000,000 cells"),
    "padded.csv": (text(lambda: b"x," * 9_000 + b"y\n" + b"1\n" * 10**6), "50,000,000 cells"),
    "packed.csv.gz": (text(lambda: gzip.compress(bytes(10**7)) * 101), "bytes unpacked"),
    "far.xlsx": (workbook_reaching("XFD1048576"), "more than 20,000,000 cells"),
    "allowed.xlsx": (workbook_reaching("S1000000"), "GB of memory"),
    "text.xlsx": (workbook_repeating_long_text, "bytes of text"),
    "rows.parquet": (parquet_of(10_000_001, 1), "more than 10,000,000 rows"),
    "allowed.parquet": (parquet_of(10_000_000, 5), "GB of memory"),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_that_is_too_large(refusal, tmp_path, name):
    write, message = TABLES[name]
    write(tmp_path / name)
    assert message in refusal(f"fit {tmp_path / name} -y y")


def test_too_many_runs_for_an_exact_gp(refusal, tmp_path):
    np.savetxt(
        tmp_path / "runs.csv", np.column_stack(noisy_runs(20_000)), header="a\tb\ty", delimiter="\t"
    )
    assert "GB of memory" in refusal(f"fit {tmp_path}/runs.csv -y y -x a:b --backend numpy")


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def an_array_that_claims_terabytes(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    with_part(path, "runs/x.npy", lambda _: file.getvalue())


def an_archive_that_claims_gigabytes(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("extra.npy", b"")
        archive.getinfo("extra.npy").file_size = 10**11


def more_rows_than_can_be_solved(path):
    for name, array in zip("xy", noisy_runs(20_000), strict=True):
        with_part(path, f"0/state/{name}.npy", lambda _, array=array: npy(array))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (an_array_that_claims_terabytes, "damaged"),
        (an_archive_that_claims_gigabytes, "100.0 GB of memory"),
        (more_rows_than_can_be_solved, "GB of memory"),
    ],
)
def test_a_model_file_that_is_too_large(refusal, tmp_path, change, message):
    sh.fit(*noisy_runs(8), backend="numpy").save(path := tmp_path / "model.npz")
    change(path)
    refused = refusal(f"sobol {path}")
    assert message in refused and "model.npz" in refused
