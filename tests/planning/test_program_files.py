"""What is written for a program, and what is read from it."""

from pathlib import PurePath

import pytest

from surrogate_hub.planning.external.results import read_outputs
from surrogate_hub.planning.external.templates import Template, fill


@pytest.mark.parametrize(
    ("name", "content", "wanted", "expected"),
    [
        ("out", b"y = 1\nlog\ny=2.5\r\nz = -1e-3", (), {"y": 2.5, "z": -0.001}),
        ("out", b"y = 1\ry = 2\r", (), {"y": 2}),
        ("out", b" y =  0.15D+04\n z = 1.5-100", (), {"y": 1500, "z": 1.5e-100}),
        ("out", b"max stress (MPa) = 3\ny = 4 m/s", (), {"max stress (MPa)": 3, "y": 4}),
        ("out", b"y=1, z=2\nstep 3: residual = 4\nmode = fast\nif y == 3", (), {"y": 1, "z": 2}),
        ("out", b"a = 0.5\ny = 1", (), {"y": 1}),
        ("out", b"\x1b[32my = 1\x1b[0m\n\xff\xfe\x80", (), {"y": 1}),
        ("out", "y = 1\nΔp = 2".encode("utf-8-sig"), (), {"y": 1, "Δp": 2}),
        ("out", "y = 1\r\nz = 2\r\n".encode("utf-16"), (), {"y": 1, "z": 2}),
        ("out", b"p = [1, 2]\nz = 3", ("p",), {"p[0]": 1, "p[1]": 2}),
        ("out", b"y = 1\nmax y = 2\nyy = 3", ("y",), {"y": 1}),
        pytest.param("out", b"y = 7\n" + b"step = 1\n" * 120_000, ("y",), {"y": 7}, id="long"),
        ("out.json", b'{"y": 1, "ok": true, "note": "fine"}', (), {"y": 1}),
        ("out.json", b"2.5", (), {"y": 2.5}),
        ("out.csv", b"t;y\n1;1,5\n2;2,5\n", (), {"t": 2, "y": 2.5}),
        ("out.csv", b"y,1\nz,2\n", (), {"y": 1, "z": 2}),
        ("out.csv", b"name,value,unit\ny,1,m\nz,2,kg\n", (), {"y": 1, "z": 2}),
        ("out.csv", b"what,amount\ny,1\nz,2\n", ("y",), {"y": 1}),
        ("out.csv", b"t,value\n1,5\n2,6\n", (), {"t": 2, "value": 6}),
        ("out.csv", b"name;value\nu;1\nv;2\nw;1,5\ntotal;4,5\n", ("total",), {"total": 4.5}),
        ("out.csv", b"status,y\nok,1.5\n", (), {"y": 1.5}),
    ],
)
def test_results_are_read(tmp_path, name, content, wanted, expected):
    (path := tmp_path / name).write_bytes(content)
    assert read_outputs(path, wanted, {"a": 0.5001}, False) == (expected, None)


@pytest.mark.parametrize("last", ["nan", "-inf", "", "1,500", "1.5 e3", "1.5k", "3 x 10^2", "True"])
def test_a_last_value_that_is_no_number_is_a_failure_and_not_an_earlier_value(tmp_path, last):
    (path := tmp_path / "out").write_text(f"y = 1\ny = {last}\n")
    for wanted in ((), ("y",)):
        results, failure = read_outputs(path, wanted, {}, False)
        assert results == {} and "y = " in failure


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("{a} {b} {} { a } ${a} {{a}}", 0.1, "0.1 {b} {} { a } ${a} {0.1}"),
        ("{a.real} {a!r} {a[0]}", 1.0, "{a.real} {a!r} {a[0]}"),
        ("{a}", 1 / 3, "0.3333333333333333"),
        ("{a}", 1e-5, "1.0e-05"),
        ("{a}", -1e-5, "-0.00001"),
        ("{a:10.3E}|", 1234.56, " 1.235E+03|"),
    ],
)
def test_only_an_inputs_name_in_braces_is_filled(text, value, expected):
    assert fill(text, {"a": value}) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_template_keeps_its_encoding_and_line_ends(tmp_path, encoding):
    (source := tmp_path / "deck").write_bytes("T = {a} °C\r\nend\n".encode(encoding))
    Template.read(source, PurePath("filled")).write(tmp_path, {"a": 2.5})
    assert (tmp_path / "filled").read_bytes() == "T = 2.5 °C\r\nend\n".encode(encoding)


def test_a_binary_file_is_copied_as_it_is(tmp_path):
    (source := tmp_path / "mesh").write_bytes(b"\0\x01{a}\xff")
    Template.read(source, PurePath("copy")).write(tmp_path, {"a": 2.5})
    assert (tmp_path / "copy").read_bytes() == source.read_bytes()
