"""Tables as people save them read like clean ones, or get a message; what we write is safe in a spreadsheet."""

import csv
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compcate.errors import CompcateWarning, InputError, LimitError
from compcate.io import files, tables
from compcate.io.files import Upload, read_bytes, read_text, write_bytes
from compcate.io.table_formats import Limits
from compcate.io.tables import csv_text, read_table, sheet_names, table_blocks, table_writer

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)

HEADER = ["name", "state", "size"]
ROWS = [["Zürich", "NA", "1200.5"], ["a, b", "01", "-3"], ["None", "True", ""]]


def delimited(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def read(content, expected=HEADER):
    return read_table(Upload("t.csv", content.encode() if isinstance(content, str) else content), expected)


CLEAN = delimited([HEADER, *ROWS])
SAVED = {
    "clean": CLEAN,
    "tabs": delimited([HEADER, *ROWS], "\t"),
    "bars": delimited([HEADER, *ROWS], "|"),
    "spaces": delimited([HEADER, *ROWS], " ", quoting=csv.QUOTE_ALL),
    "german": "sep=;\n" + delimited([HEADER, *ROWS], ";").replace("1200.5", "1.200,5"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"').replace("-3", "\u22123"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": delimited([HEADER, *ROWS], "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "capitals": delimited([[" Name ", "STATE", "Size"], *ROWS]),
    "titled": delimited([["Runs, by name", "", ""], [], HEADER, ROWS[0], ["", "", ""], *ROWS[1:], [], []]),
    "indexed": delimited([["", *HEADER], *([str(i), *row] for i, row in enumerate(ROWS))]),
    "ragged": delimited([[*HEADER, ""], [*ROWS[0], "", ""], ROWS[1], ROWS[2][:2]]),
    "joined": delimited([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "xlsx": workbook([["Notes"]], [["Runs"], [], HEADER, ["Zürich", "NA", 1200.5], ["a, b", "01", -3], ["None", True]]),
    "parquet": pd.DataFrame(ROWS, columns=HEADER, index=[7, 1, 3]).assign(size=[1200.5, -3, None]).to_parquet(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(form):
    table = read(SAVED[form])
    assert list(table.data) == HEADER
    assert table.cells[["name", "state"]].to_numpy().tolist() == [row[:2] for row in ROWS]
    np.testing.assert_array_equal(table.numbers("size"), [1200.5, -3, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv: is empty"),
        ("name,state,size\n\n", "a header and no rows"),
        ("name,Name,size\na,b,1\n", 'line 1: two columns are named "name"'),
        ("name,state,size\n\na,b,1,5\n", "line 3: has 4 cells, but the header names 3"),
        ('name,size,state\na,1,"b\nc,2,d\n', "line 2: cannot be read"),
        ("name,state,size\na,b,1\nExported today\n", "line 3: has 1 of the header's 3 cells"),
        ("name state size\na 1\n", "line 2: has 2 of the header's 3 cells"),
        ('name,state,size\n"a\nb",c,1\nd,e,12 ms\n', 'line 4: size is "12 ms", which is not a number'),
        ("name,state,size\na,b,inf\n", "not a number"),
        ("name,state,size\na,b,1e999\n", "not a number"),
        ("name;state;size\na;b;1.200\n", 'line 2: size is "1.200".*decimal or for thousands'),
        ('name,state,size\na,b,"1,200"\n', "decimal or for thousands"),
        ("name;state;size\na;b;1.5\na;b;2,5\n", 'line 3: size is "2,5"'),
        (CLEAN.encode("utf-16-le"), "not text in a known encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "gzip file is damaged"),
        (SAVED["parquet"][:-20], "Parquet file is damaged"),
        (SAVED["xlsx"][:-200], "is damaged"),
        (pd.DataFrame({"size": [[1, 2]]}).to_parquet(), '"size" holds lists'),
        (workbook([HEADER, ROWS[0]], [HEADER, ROWS[1]]), "each hold such a table"),
        (b"\xd0\xcf\x11\xe0old", "old or password-protected"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_ambiguous_or_broken_gets_its_place_and_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers("size")


@pytest.mark.parametrize(("other", "size"), [("0,5", 1200), ("0.5", 1.2)])
def test_another_column_settles_the_decimal_mark(other, size):
    assert read(f"name;state;size\na;{other};1.200\n").numbers("size") == [size]


def test_long_ids_in_parquet_keep_every_digit_beside_a_gap():
    content = io.BytesIO()
    pq.write_table(pa.table({"name": pa.array([2**62 + 1, None])}), content)
    assert read(content.getvalue()).text("name").tolist() == [str(2**62 + 1), ""]


def test_a_long_file_keeps_its_encoding_wherever_its_opening_ends(monkeypatch):
    text = "name,state\n" + "€é𝄞,x\n" * 40
    for encoding in ("utf-8", "utf-16"):
        for ahead in range(100, 124, 2):
            monkeypatch.setattr(files, "_AHEAD", ahead)
            monkeypatch.setattr(files, "_LONGEST_WORD", 50)
            assert set(read(text.encode(encoding)).data["name"]) == {"€é𝄞"}
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(("name,state\n" + "a,b\n" * 100 + "é,b\n").encode("cp1252"))


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("xl/sharedStrings.xml", content)
    return archive.getvalue()


def test_input_past_a_limit_is_refused_however_well_it_is_packed(monkeypatch):
    monkeypatch.setattr(tables, "WHOLE", Limits(size=100_000, rows=1000, cells=2000))
    monkeypatch.setattr("compcate.io.table_formats.MAX_BYTES", 100_000)
    monkeypatch.setattr("compcate.io.workbooks.MAX_BYTES", 100_000)
    one_long_value = pd.DataFrame({"name": ["x" * 5000] * 900}).to_parquet()
    assert len(one_long_value) < 20_000
    for content in (
        "x" * 100_001,
        gzip.compress(b"x" * 1_000_000),
        gzip.compress(gzip.compress(b"x" * 1_000_000)),
        zipped("x" * 1_000_000),
        one_long_value,
        pd.DataFrame({"name": np.zeros(1001)}).to_parquet(),
        "name\n" + "a\n" * 1001,
        "name,state,size\n" + "a,b,c\n" * 700,
        ",".join(f"c{i}" for i in range(2001)) + "\n1\n",
    ):
        with pytest.raises(LimitError, match="limit of"):
            read(content)


def test_blocks_add_up_to_the_table_with_its_line_numbers(monkeypatch):
    monkeypatch.setattr("compcate.io.table_formats._BLOCK_ROWS", 7)
    blocks = list(
        table_blocks(Upload("t", b"Title\nname,size\n" + b"".join(b"n%d,1\n\n" % i for i in range(80))), HEADER)
    )
    rows = pd.concat([block.data for block in blocks])
    assert len(blocks) == 12
    assert rows["name"].to_dict() == {3 + 2 * i: f"n{i}" for i in range(80)}


def test_text_that_a_spreadsheet_would_run_is_escaped_and_comes_back_as_it_was():
    names = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "'=x", "'plain", "-1.5", "a=b"]
    text = csv_text(pd.DataFrame({"=name": names, "size": -1.0}))
    written = list(csv.reader(io.StringIO(text)))
    assert [row[0] for row in written] == ["'=name", *(f"'{name}" for name in names[:5]), *names[5:]]
    assert {row[1] for row in written[1:]} == {"-1.0"}
    assert read(text, ["size"]).data["=name"].tolist() == names


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.parquet"])
def test_a_table_written_in_parts_appears_whole_or_not_at_all(name, tmp_path):
    parts = [pd.DataFrame({"name": [text], "size": [size]}) for text, size in (("", np.nan), ("b", 2.5))]
    with table_writer(tmp_path / name) as write:
        for part in parts:
            write(part.assign(state="s"))
    with pytest.raises(KeyboardInterrupt), table_writer(tmp_path / name) as write:
        write(parts[1])
        raise KeyboardInterrupt
    assert read_table(tmp_path / name, HEADER).cells.to_numpy().tolist() == [["", "", "s"], ["b", "2.5", "s"]]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_replaced_file_keeps_its_permissions_and_its_link(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    write_bytes(tmp_path / "link", b"new")
    assert read_bytes(tmp_path / "private") == b"new"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


@seeded
@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff"), min_size=1))
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert read_text(Upload("t", f"name\n{text}".encode())) == f"name\n{text}"


CELL = st.text("ab01 ,;|\t\"'=-\né\u4e2d", max_size=6).map(str.strip)


@seeded
@given(st.lists(st.tuples(CELL, CELL, st.floats(allow_infinity=False)), min_size=1, max_size=5), st.sampled_from(",\t"))
def test_whatever_we_write_we_read_back(rows, separator):
    frame = pd.DataFrame(rows, columns=HEADER).assign(last="x")
    table = read(csv_text(frame, separator))
    assert table.cells[HEADER[:2]].to_numpy().tolist() == frame[HEADER[:2]].to_numpy().tolist()
    np.testing.assert_array_equal(table.numbers("size"), frame["size"])


def test_a_table_is_written_as_pandas_writes_it():
    rng = np.random.default_rng(0)
    sizes = rng.normal(size=2000) * 10.0 ** rng.integers(-9, 20, 2000)
    floats = np.concatenate([sizes, sizes.round(2), [np.nan, np.inf, -0.0, 1e-4, 1e9, 5e-324]])
    frame = pd.DataFrame({"a,b": floats, "name": rng.choice(["", "a b", "a,b", 'a"b', "a\nb", "a\tb"], len(floats))})
    frame = frame.assign(n=7, single=floats.astype(np.float32), yes=floats > 0, gaps=pd.array(floats, "Float64"))
    for part in (frame, frame[["name"]], frame[["a,b"]], frame[:0]):
        for mark in ",\t":
            assert csv_text(part, mark) == part.to_csv(index=False, sep=mark, lineterminator="\n")


@settings(seeded, max_examples=200)
@given(st.sampled_from(list(SAVED)), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4))))
def test_any_bytes_give_a_table_or_one_of_our_errors(form, edits):
    content = bytearray(SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form])
    for where, length, inserted in edits[:4]:
        start = int(where * len(content))
        content[start : start + (length if length < 5 else len(inserted))] = inserted
    try:
        table = read(bytes(content))
        assert len(table.cells) == len(table.data) > 0
        for column in filter(table.holds_numbers, table.data):
            assert not np.isinf(table.numbers(column)).any()
    except InputError as error:
        assert str(error).startswith("t.csv")


def test_a_row_that_equals_the_header_is_kept_where_its_words_are_states():
    rows = [["a", "b"], ["b", "a"], ["a", "b"]]
    assert read(delimited([["a", "b"], *rows]), ["a", "b"]).cells.to_numpy().tolist() == rows
    with pytest.raises(InputError, match=r'line 3: equals the header, and "rain" is also a value'):
        read("rain,wet\nrain,yes\nrain,wet\nsun,no\n", ["rain", "wet"])


def test_no_sheet_of_a_workbook_is_passed_over_in_silence():
    january, february = [["job", "ms"], ["a", 1], ["b", 2], ["c", 3]], [["job", "ms"], ["d", 4]]
    summary = [HEADER[:2], ["all", 10]]
    for sheets in ((january, february), (summary, january), ([HEADER, *ROWS], summary)):
        with pytest.raises(InputError, match=r'"Sheet1", "Sheet2" each hold.*--sheet'):
            read(workbook(*sheets))
    book = Upload("t.xlsx", workbook(january, [["Notes"]], february))
    assert (sheet_names(book), sheet_names(Upload("t.csv", CLEAN.encode()))) == (["Sheet1", "Sheet3"], [])
    table = read_table(book, sheet="sheet3")
    assert (table.sheet, table.place(0), len(table.data)) == ("Sheet3", 't.xlsx, sheet "Sheet3", row 2', 1)
    with pytest.raises(InputError, match='has no sheet "March"'):
        read_table(book, sheet="March")
    with pytest.warns(CompcateWarning, match='"Sheet2" is read, and not "Sheet1"'):
        assert len(read(workbook(february, [HEADER, *ROWS])).data) == len(ROWS)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_blocks_of_plain_lines_and_of_odd_ones_keep_every_row_and_its_line(ending, monkeypatch):
    monkeypatch.setattr("compcate.io.table_formats._BLOCK_ROWS", 20)
    monkeypatch.setattr("compcate.io.table_formats._TEXT_AT_ONCE", 7)
    odd = {150: ("", None), 200: (" , ", None), 250: ("name,size", None), 301: (",7", ["", "7"])}
    odd |= {300: ("a,1,,", ["a", "1"]), 350: ('"two\nlines, too",2', ["two\nlines, too", "2"])}
    odd |= {50: ('"a, ""b""",""', ['a, "b"', ""]), 100: ('5" disk, "1"', ['5" disk', "1"])}
    lines, rows, line = ["name,size"], {}, 2
    for at in range(500):
        text, cells = odd.get(at, (f" n{at} ,{at}", [f"n{at}", str(at)]))
        lines.append(text)
        rows |= {line: cells} if cells else {}
        line += 1 + text.count("\n")
    data = read_table(Upload("t.csv", ending.join(lines).encode()), ["name"]).data
    assert dict(zip(data.index, data.to_numpy().tolist(), strict=True)) == rows
