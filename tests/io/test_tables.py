import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfreid.io import tables


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(tables.rows(path, lambda cells: cells[:2] == ["a", "b"], "the header a,b"))


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1,é\n",
        "\ufeffa;b\r\n1;é",
        "a\tb\r1\té\r",
        "a\tb\r\n1\té\r\n".encode("utf-16"),
        "\ufeffa,b\n1,é\n".encode("utf-16-be"),
        "Entrée\na;b\n1;é\n".encode("cp1252"),
        "a   b\n 1  é \n",
        'Site "one, door\n\nsep=;\n"a"; "b";;\n;;;\n 1 ;é;;\n\n',
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, content):
    assert [cells for _, cells in read(tmp_path, content)] == [["a", "b"], ["1", "é"]]


def test_line_numbers_count_titles_gaps_and_cells_that_span_lines(tmp_path):
    rows = read(tmp_path, 'title\na,b\n\n1,"two\nlines"\n2,x\n')
    assert [number for number, _ in rows] == [2, 4, 6]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lacks the header a,b"),
        ("title\n" * 200 + "a,b\n", "lacks the header a,b"),
        (b"a,b\n1,\x81\n", "not UTF-8"),
        ("a,b\n".encode("utf-16-le"), "not UTF-8"),
        ("a,b\n" + "x" * 70_000, "line of more than"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2: a quotation mark is not closed"),
    ],
    ids=["empty", "no header", "unknown", "no mark", "long line", "open quote"],
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    text = tables.as_csv([["=1+1", "\t@x", "-2", "a;=b", -2, 0.5]])
    assert next(csv.reader([text])) == ["'=1+1", "'\t@x", "'-2", "a;=b", "-2", "0.5"]
    assert '"a;=b"' in text


@pytest.mark.parametrize("name", ["007", "1E5", "3-4", "1.50", "1799999999999999", " =1"])
def test_a_name_that_a_spreadsheet_would_rewrite_stays_text(name):
    assert tables.as_csv([[name, "17", "0", "007.jpg"]]) == f'"\'{name}","17","0","007.jpg"\n'


@given(st.text(st.characters(categories=["L", "M", "N", "S"]), min_size=1))
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, name):
    assert read(tmp_path_factory.getbasetemp(), f"a,b\n1,{name}")[1][1] == ["1", name]


@given(st.text("'=-0 1a"))
def test_an_inert_cell_gives_back_its_text(text):
    assert tables.original(tables.inert(text)) == text
