"""Delimited text, Parquet and xlsx as blocks of cells under their header, indexed by line number."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from compcate.arrays import IntArray
from compcate.errors import InputError, LimitError, quoted
from compcate.io import workbooks
from compcate.io.files import MAX_BYTES, Source, Upload, as_text, open_bytes, source_name
from compcate.io.workbooks import HEADER_WITHIN, Record

MAX_COLUMNS = 2_000
MAX_LINE = 10_000_000
FORMULA = r"'*[=+\-@\t\r]"  # how a cell starts that a spreadsheet would run, with any escapes
_ZIP = b"PK\x03\x04"
_SEPARATORS = ",\t;| "
_BLOCK_ROWS, _BLOCK_CELLS = 50_000, 1_000_000
_TEXT_AT_ONCE = 2**16  # characters


@dataclass(frozen=True)
class Limits:
    size: int  # bytes, unpacked
    rows: int
    cells: int

    def check(self, rows: int, columns: int, name: str) -> None:
        most = min(self.rows, self.cells // max(columns, 1))
        if rows > most:
            raise LimitError(f"{name}: has more than the limit of {most:,} rows for a table this wide.")


@dataclass(frozen=True)
class Origin:
    name: str  # of the file, and of the sheet where there was a choice
    separator: str = ""
    sheet: str = ""


def read_blocks(
    source: Source, expected: Collection[str], limits: Limits, sheet: str | None = None
) -> Iterator[tuple[pd.DataFrame, Origin]]:
    """Blocks of rows, at least one. `sheet` counts only in a workbook, so that one setting can serve many files."""
    name, found = source_name(source), False
    origin = Origin(name)
    with open_bytes(source, limits.size) as stream, ExitStack() as stack:
        magic = stream.peek()[:4]
        if magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{name}: is an old or password-protected Excel file. Save it as xlsx or CSV.")
        if magic == b"PAR1":
            blocks = _parquet(_seekable(source, stream), name, expected, limits)
        elif magic == _ZIP:
            sheets = stack.enter_context(workbooks.opened(_seekable(source, stream), name))
            origin = _sheet(sheets, sheet, name, expected, limits)
            records = workbooks.records(sheets[origin.sheet], partial(limits.check, name=name))
            blocks = _under_header(records, expected, origin.name, limits)
        else:
            lines = itertools.chain.from_iterable(_lines(as_text(stream, name), name))
            opening = _opening(lines)
            separator = max(_SEPARATORS, key=lambda mark: _separator_fit(opening, mark, expected))
            origin = Origin(name, separator)
            blocks = _under_header(_Delimited(itertools.chain(opening, lines), separator, name), expected, name, limits)
        for block in blocks:
            if len(block):
                found = True
                yield block, origin
    if not found:
        raise InputError(f"{origin.name}: has a header and no rows.")


def typed_cells(frame: pd.DataFrame, expected: Collection[str], name: str, first_row: int = 1) -> pd.DataFrame:
    """A frame whose columns have types: numbers stay numbers, and all else becomes text."""
    names = _column_names([str(column) for column in frame.columns], expected, name)
    columns = {}
    for column, (_, values) in zip(names, frame.items(), strict=True):
        numeric = pd.api.types.is_any_real_numeric_dtype(values)
        if column:
            columns[column] = (values if numeric else values.astype("str").fillna("").str.strip()).array
    return pd.DataFrame(columns, index=pd.RangeIndex(first_row, first_row + len(frame)))


def _seekable(source: Source, stream: io.BufferedReader) -> str | io.BytesIO:
    """The file itself if it is what the stream holds, and otherwise the stream's content."""
    if not isinstance(source, Upload) and os.path.isfile(source):  # noqa: PTH113
        with open(source, "rb") as file:  # noqa: PTH123
            if file.read(4) == stream.peek()[:4]:
                return os.fspath(source)
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise LimitError(f"{source_name(source)}: larger than the limit of {MAX_BYTES / 1e6:g} MB.")
    return io.BytesIO(content)


def name_key(name: str) -> str:
    """The same for all spellings of a column's name."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def _unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and re.match(FORMULA, text) else text


def _find_header(opening: Sequence[Record], expected: Collection[str]) -> tuple[int, tuple[int, int]]:
    """The header's position, and how well it fits: expected names found, then cells filled."""
    wanted = {name_key(name) for name in expected}
    rows = [cells[: MAX_COLUMNS + 1] for _, cells in opening]
    fits = [(len(wanted & set(map(name_key, cells))), sum(bool(cell.strip()) for cell in cells)) for cells in rows]
    if not fits:
        return 0, (0, 0)
    found, widest = max(fits)
    # Without a known name, the header is the first line that is about as wide as the table.
    best = next(i for i, fit in enumerate(fits) if fit[0] == found and (found or 3 * fit[1] >= 2 * widest))
    return best, fits[best]


def _column_names(header: Sequence[str], expected: Collection[str], place: str) -> list[str]:
    """An index that pandas or R wrote gets no name, and so is left out."""
    if any(cell.strip() for cell in header[MAX_COLUMNS:]):
        raise LimitError(f"{place}: has more than the limit of {MAX_COLUMNS:,} columns.")
    known = {name_key(name): name for name in expected}
    given = [re.sub(r"^(Unnamed: \d+|__index_level_\d+__)$", "", _unescaped(cell.strip())) for cell in header]
    names = [name if name in expected else known.get(name_key(name), name) for name in given[:MAX_COLUMNS]]
    repeated = [name for i, name in enumerate(names) if name and name in names[:i]]
    if repeated:
        raise InputError(f"{place}: two columns are named {quoted(repeated[0])}.")
    if not any(names):
        raise InputError(f"{place}: no column has a name.")
    return names


def _lines(text: io.TextIOWrapper, name: str) -> Iterator[list[str]]:
    """Many lines at a time."""
    try:
        while some := text.read(_TEXT_AT_ONCE) + text.readline(MAX_LINE):
            lines = io.StringIO(some, newline="").readlines()
            if len(lines[-1]) >= MAX_LINE:
                raise LimitError(f"{name}: has a line longer than the limit of {MAX_LINE:,} characters.")
            if "\0" in some:
                raise InputError(f"{name}: is not text in a known encoding. Save it as CSV in UTF-8, or as xlsx.")
            yield lines
    except UnicodeError:
        raise InputError(f"{name}: does not keep to the encoding that it starts in. Save it as UTF-8.") from None


def _opening(lines: Iterator[str]) -> list[str]:
    """The lines among which the header must be."""
    opening, filled = [], 0
    for line in itertools.islice(lines, 10_000):
        opening.append(line)
        filled += bool(line.strip(_SEPARATORS + "\r\n"))
        if filled == HEADER_WITHIN:
            break
    return opening


def _separator_fit(opening: list[str], mark: str, expected: Collection[str]) -> tuple[int, bool, int]:
    """Spaces separate only where no other mark finds as many of the expected names."""
    split = [(0, [cell.strip(' "\r\n') for cell in line.split(mark, MAX_COLUMNS)]) for line in opening]
    found, filled = _find_header(split, expected)[1]
    return found, mark != " ", filled


class _Delimited:
    """Lines as records, or a block of them at once where nothing in it needs a closer look."""

    def __init__(self, lines: Iterator[str], separator: str, name: str) -> None:
        self.separator, self._name = separator, name
        self._unread, self._ahead, self._line = lines, iter(list[str]()), 1
        self._kept: list[str] | None = []

    def _lines(self) -> Iterator[str]:
        while line := next(self._ahead, "") or next(self._unread, ""):
            if self._kept is not None:
                self._kept.append(line)
            yield line

    def go_back(self, line: int) -> None:
        """Read on from this line. Once only: until then, all that is read is kept."""
        assert self._kept is not None
        self._ahead, self._line, self._kept = iter(self._kept[line - 1 :]), line, None

    def __iter__(self) -> Iterator[Record]:
        reader, read = csv.reader(self._lines(), delimiter=self.separator, skipinitialspace=True, strict=True), 0
        try:
            for cells in reader:
                line, self._line, read = self._line, self._line + reader.line_num - read, reader.line_num
                yield line, cells
        except csv.Error as error:
            raise InputError(
                f"{self._name}, line {self._line}: cannot be read ({error}). Is a quote missing or astray?"
            ) from None

    def plain_block(self, header: Sequence[str], names: list[str]) -> pd.DataFrame | None:
        """The next block if each line is one row: none is empty, uneven, oddly quoted or like the header."""
        unread = list(self._ahead)
        unread += itertools.islice(self._unread, max(_block_rows(len(names)) - len(unread), 0))
        lines, self._ahead = unread[: _block_rows(len(names))], iter(unread)
        if not lines or self.separator == " " or max(map(len, lines)) > csv.field_size_limit():
            return None
        columns = _plain_columns("".join(lines), self.separator, len(names))
        if columns is None or len(columns[0]) != len(lines):
            return None
        block = _block(self._line + np.arange(len(lines)), columns, names)
        first = next(i for i, name in enumerate(names) if name)
        if block.iloc[:, 0].isin(["", _cleaned(pa.array([header[first]], pa.large_string()))[0].as_py()]).any():
            return None
        self._ahead, self._line = iter(unread[len(lines) :]), self._line + len(lines)
        return block


def _plain_columns(text: str, separator: str, width: int) -> list[pa.Array] | None:
    """Arrow's reading of the text, unless that could differ from Python's, which is strict and can name a line."""
    cell = rf'(?:(?:"[^"\r\n]*")+|[^"{separator}\r\n]*)'
    sound = rf"^{cell}(?:[{separator}\r\n]{cell})*$"
    if text.startswith("\ufeff") or ('"' in text and not pc.match_substring_regex(text, sound).as_py()):
        return None
    content, names = text.encode(), list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(content),
            arrow_csv.ReadOptions(use_threads=False, block_size=min(len(content) + 1, 2**30), column_names=names),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _filled(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if any(map(str.strip, record[1])))


def _under_header(
    records: Iterable[Record], expected: Collection[str], name: str, limits: Limits
) -> Iterator[pd.DataFrame]:
    text = records if isinstance(records, _Delimited) else None
    separator = text.separator if text else ""
    place = f"{name}, {'line' if separator else 'row'}"
    filled = _filled(records)
    opening = list(itertools.islice(filled, HEADER_WITHIN))
    if not opening:
        raise InputError(f"{name}: is empty.")
    start = _find_header(opening, expected)[0]
    header, names = opening[start][1], _column_names(opening[start][1], expected, f"{place} {opening[start][0]}")
    width = max(i for i, column in enumerate(names) if column) + 1
    waiting, total, header_is_a_row = opening[start + 1 :], 0, False
    if text:  # so that the first block can be plain too
        text.go_back(opening[start][0])
        waiting, filled = [], _filled(text)
        next(filled)
    while True:
        block = text.plain_block(header, names[:width]) if text else None
        if block is None:
            lines, cells, repeats = list[int](), list[str](), []
            for line, row in itertools.islice(itertools.chain(waiting, filled), _block_rows(width)):
                if row == header:
                    repeats.append(line)
                lines.append(line)
                cells += row if len(row) == width else _fitted(row, width, f"{place} {line}", separator)
            if not lines:
                return
            columns = [pa.array(cells[i::width], pa.large_string()) for i in range(width)]
            block = _block(np.array(lines, np.int64), columns, names[:width])
            del waiting[: len(lines)]
            if repeats and not (header_is_a_row := header_is_a_row or _are_rows(block, repeats, place)):
                block = block.drop(index=repeats)
        total += len(block)
        limits.check(total, width, name)
        yield block


def _are_rows(block: pd.DataFrame, repeats: list[int], place: str) -> bool:
    """Lines equal to the header are rows if other rows hold the same words, and else mark where files were joined."""
    header, others = block.loc[repeats[0]], block.drop(index=repeats)
    as_values = header.isin({value for _, column in others.items() for value in column.unique()})
    if 0.5 <= as_values.mean() < 1:
        raise InputError(
            f"{place} {repeats[0]}: equals the header, and {quoted(header[as_values].iloc[0])} is also a value in "
            "other rows. Delete such lines if they repeat the header, or else rename a column."
        )
    return bool(as_values.all())


def _block_rows(columns: int) -> int:
    return min(_BLOCK_ROWS, _BLOCK_CELLS // max(columns, 1))


def _fitted(row: Sequence[str], width: int, place: str, separator: str) -> list[str]:
    """Empty cells at the end of a row may be left off, or run on."""
    if any(map(str.strip, row[width:])):
        raise InputError(
            f"{place}: has {len(row)} cells, but the header names {width}. "
            + ("A value that holds the separator needs quotes." if separator else "Name the column, or delete it.")
        )
    if len(row) < width and (separator == " " or (separator and len(row) == 1)):
        raise InputError(
            f"{place}: has {len(row)} of the header's {width} cells, starting with {quoted(row[0])}. "
            "Delete the line if it is not a row of the table, or else mark its empty cells with separators."
        )
    return [*row[:width], *[""] * (width - len(row))]


def _cleaned(cells: pa.Array) -> pa.Array:
    flat = pc.utf8_trim_whitespace(cells)
    if not pc.all(pc.string_is_ascii(flat)).as_py():  # é is one name, whether typed as one character or as two
        flat = pa.array([unicodedata.normalize("NFC", cell) for cell in flat.to_pylist()], pa.large_string())
    if pc.any(pc.starts_with(flat, "'")).as_py():
        flat = pc.replace_substring_regex(flat, f"^'({FORMULA})", r"\1", max_replacements=1)
    return flat


def _block(lines: IntArray, columns: list[pa.Array], names: list[str]) -> pd.DataFrame:
    named = {name: pd.array(_cleaned(cells), "str") for name, cells in zip(names, columns, strict=True) if name}
    return pd.DataFrame(named, index=lines)


def _parquet(file: str | io.BytesIO, name: str, expected: Collection[str], limits: Limits) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet as pq

    too_large = LimitError(f"{name}: unpacks to more than the limit of {limits.size / 1e6:,g} MB.")
    try:
        about = pq.read_metadata(file)
        limits.check(about.num_rows, about.num_columns, name)
        if sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)) > limits.size:
            raise too_large
        schema = about.schema.to_arrow_schema()
        if nested := [column.name for column in schema if pa.types.is_nested(column.type)]:
            raise InputError(f"{name}: column {quoted(nested[0])} holds lists or records. A cell holds one value.")
        # Text stays in its dictionary until its size is known: one long value can stand for a million.
        reader = pq.ParquetFile(file, metadata=about, read_dictionary=schema.names, buffer_size=2**20, pre_buffer=False)
        first_row, size = 1, 0
        for batch in reader.iter_batches(_block_rows(about.num_columns), use_threads=False):
            batch.validate(full=True)
            texts = [column for column in batch.columns if pa.types.is_dictionary(column.type)]
            block = sum(pc.sum(pc.binary_length(c.dictionary).take(c.indices)).as_py() or 0 for c in texts)
            if (size := size + block) > limits.size or block > MAX_BYTES:
                raise too_large
            plain = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in batch.columns]
            frame = pa.table(plain, batch.schema.names).to_pandas(
                types_mapper=_whole_numbers, use_threads=False, split_blocks=True
            )
            yield typed_cells(frame, expected, name, first_row)
            first_row += len(frame)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, OverflowError):
        raise InputError(f"{name}: the Parquet file is damaged or cut short.") from None


def _whole_numbers(kind: pa.DataType) -> Any:
    """Ids keep every digit, even in a column with gaps."""
    return (pd.UInt64Dtype() if kind == pa.uint64() else pd.Int64Dtype()) if pa.types.is_integer(kind) else None


def sheet_names(source: Source, limits: Limits) -> list[str]:
    name = source_name(source)
    with open_bytes(source, limits.size) as stream:
        if stream.peek()[:4] != _ZIP:
            return []
        with workbooks.opened(_seekable(source, stream), name) as sheets:
            return list(workbooks.tables(sheets, partial(limits.check, name=name)))


def _sheet(sheets: dict[str, Any], wanted: str | None, name: str, expected: Collection[str], limits: Limits) -> Origin:
    openings = workbooks.tables(sheets, partial(limits.check, name=name))
    if wanted:
        title = workbooks.named_sheet(list(sheets), wanted, name)
    elif len(openings) > 1:
        found = {title: _find_header(opening, expected)[1][0] for title, opening in openings.items()}
        title = workbooks.evident_sheet(openings, found, name)
    else:
        return Origin(name, sheet=next(iter(openings or sheets)))
    return Origin(f"{name}, sheet {quoted(title)}", sheet=title)
