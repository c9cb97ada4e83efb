"""Reading and writing tables: delimited text, Parquet and xlsx."""

import csv
import io
import itertools
import os
import re
import sys
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from compcate import numerals
from compcate.arrays import FloatArray
from compcate.errors import InputError, LimitError, quoted
from compcate.files import MAX_BYTES, Source, decode, read_bytes, source_name, write_bytes

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
_HEADER_WITHIN = 50
_SEPARATORS = ",\t;|"
_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?"

Record = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """Cells as they were typed, indexed by line number, with "" for an empty one.

    A column that came as numbers, from pandas or Parquet, stays numeric until `text` is asked for.
    """

    name: str
    data: pd.DataFrame
    separator: str = ","
    position: str = "line"

    @classmethod
    def from_pandas(cls, frame: pd.DataFrame, name: str = "table", expected: Collection[str] = ()) -> "Table":
        names = _column_names([str(column) for column in frame.columns], expected, name)
        columns = {}
        for column, (_, values) in zip(names, frame.items(), strict=True):
            numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
            if column:
                columns[column] = (values if numeric else values.astype("str").fillna("").str.strip()).array
        return cls(name, pd.DataFrame(columns, index=pd.RangeIndex(1, len(frame) + 1)), position="row")

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every column as text."""
        return pd.DataFrame({column: self.text(column) for column in self.data}, index=self.data.index)

    def place(self, row: int) -> str:
        """Where the row at this position stands, as a message should begin."""
        return f"{self.name}, {self.position} {self.data.index[row]}"

    def text(self, column: str) -> pd.Series:
        values = self.data[column]
        if pd.api.types.is_numeric_dtype(values):
            return values.astype("str").fillna("").str.removesuffix(".0")
        return values

    def holds_numbers(self, column: str) -> bool:
        """Whether most of what is filled in is a number. A column with nothing but `NA` counts."""
        values = self.data[column]
        if pd.api.types.is_numeric_dtype(values):
            return True
        filled = values[~numerals.is_missing(values)]
        numbers = numerals.to_numbers(filled, ".").notna()
        return bool(numbers.all() or 2 * (numbers | numerals.to_numbers(filled, ",").notna()).sum() > len(filled))

    def numbers(self, column: str, remedy: str = "") -> FloatArray:
        """The column as floats, NaN where it is empty. Anything else that is not a finite number is an error."""
        cells = self.data[column]
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(float, na_value=np.nan)
            bad = np.isinf(values)
        else:
            values = numerals.to_numbers(cells, self._mark(column)).to_numpy()
            bad = ~np.isfinite(values) & ~numerals.is_missing(cells).to_numpy()
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                f"{self.place(row)}: {column} is {quoted(cells.iloc[row])}, which is not a number.{remedy}"
            )
        return values

    @cached_property
    def _marks(self) -> set[numerals.Mark]:
        typed = (column for column, kind in self.data.dtypes.items() if not pd.api.types.is_numeric_dtype(kind))
        return numerals.marks_proved(self.data[column] for column in typed if not column.endswith("_id"))

    def _mark(self, column: str) -> numerals.Mark:
        """The decimal mark: what this column proves, else what the others prove, else a point if that is safe."""
        cells = self.data[column]
        has_comma = cells.str.contains(",", regex=False).any()
        if self.separator != ";" and not has_comma and (self.separator == "," or "," not in self._marks):
            return "."
        marks = numerals.marks_proved([cells]) or self._marks
        if len(marks) == 1:
            return next(iter(marks))
        doubtful = numerals.is_ambiguous(cells).to_numpy()
        if doubtful.any():
            row = int(doubtful.argmax())
            raise InputError(
                f"{self.place(row)}: {column} is {quoted(cells.iloc[row])}, and the file does not show whether that "
                "mark is decimal or for thousands. Save the numbers without thousands separators, as in 1200.0 or 1.2."
            )
        return "."


def read_table(source: Source, expected: Collection[str] = ()) -> Table:
    """Read a table. Its header is the first line that holds the most `expected` names, in any letter case."""
    name, content = source_name(source), read_bytes(source)
    if content.startswith(b"PAR1"):
        return Table.from_pandas(_parquet(content, name), name, expected)
    if content.startswith(b"PK\x03\x04"):
        return Table(name, _frame(_sheet(content, name, expected), expected, name), position="row")
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name}: is an old or password-protected Excel file. Save it as xlsx or CSV.")
    text = decode(content, name)
    separator = max(_SEPARATORS, key=lambda mark: _find_header(_opening(text, mark), expected)[1])
    return Table(name, _frame(_records(text, separator, name), expected, name), separator)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _opening(text: str, separator: str) -> list[Record]:
    lines = text[:1_000_000].splitlines()[:_HEADER_WITHIN]
    return list(enumerate([cell.strip(' "') for cell in line.split(separator)] for line in lines))


def _find_header(opening: Sequence[Record], expected: Collection[str]) -> tuple[int, tuple[int, int]]:
    """The header's position, and how well it fits: expected names found, then cells filled."""
    wanted = {_key(name) for name in expected}
    fits = [(len(wanted & {_key(cell) for cell in cells}), sum(bool(c.strip()) for c in cells)) for _, cells in opening]
    if not fits:
        return 0, (0, 0)
    found, widest = max(fits)
    # Without a known name, the header is the first line that is about as wide as the table.
    best = next(i for i, fit in enumerate(fits) if fit[0] == found and (found or 3 * fit[1] > 2 * widest))
    return best, fits[best]


def _records(text: str, separator: str, name: str) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: cannot be read ({error}). Is a closing quote missing?") from None


def _column_names(header: Sequence[str], expected: Collection[str], place: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise LimitError(f"{place}: has more than the limit of {MAX_COLUMNS:,} columns.")
    known = {_key(name): name for name in expected}
    given = [_unescaped(cell.strip()) for cell in header]
    names = [name if name in expected else known.get(_key(name), name) for name in given]
    repeated = [name for i, name in enumerate(names) if name and name in names[:i]]
    if repeated:
        raise InputError(f"{place}: two columns are named {quoted(repeated[0])}.")
    return names


def _frame(records: Iterable[Record], expected: Collection[str], name: str) -> pd.DataFrame:
    filled = (record for record in records if "".join(record[1]).strip())
    opening = list(itertools.islice(filled, _HEADER_WITHIN))
    if not opening:
        raise InputError(f"{name}: is empty.")
    start = _find_header(opening, expected)[0]
    names = _column_names(opening[start][1], expected, f"{name}, line {opening[start][0]}")
    body, most = itertools.chain(opening[start + 1 :], filled), min(MAX_ROWS, MAX_CELLS // len(names))
    header, blocks, total = opening[start][1], [], 0
    while block := list(itertools.islice(body, 50_000)):
        total += len(block)
        if total > most:
            raise LimitError(f"{name}: has more than the limit of {most:,} rows for a table this wide.")
        blocks.append(_block([record for record in block if record[1] != header], names, name))
    if not total:
        raise InputError(f"{name}: has a header and no rows.")
    return pd.concat(blocks)


def _block(records: list[Record], names: list[str], name: str) -> pd.DataFrame:
    """Columns without a name, such as an index that pandas or R wrote, are left out."""
    width = len(names)
    named = max(i for i, column in enumerate(names) if column) + 1
    for i, (line, cells) in enumerate(records):
        if len(cells) != named:
            if "".join(cells[named:]).strip():
                raise InputError(
                    f"{name}, line {line}: has {len(cells)} cells, but the header names {named}. "
                    "A value that holds the separator needs quotes."
                )
            records[i] = (line, [*cells[:named], *[""] * (width - len(cells))])
    columns = {}
    for i, column in enumerate(names):
        if column:
            values = pd.Series([cells[i] for _, cells in records], dtype="str").str.strip()
            if values.str.startswith("'").any():
                values = values.map(_unescaped).astype("str")
            columns[column] = values.array
    return pd.DataFrame(columns, index=[line for line, _ in records])


def _parquet(content: bytes, name: str) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        about = file.metadata
        size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        if about.num_rows > MAX_ROWS or about.num_rows * about.num_columns > MAX_CELLS or size > MAX_BYTES:
            raise LimitError(
                f"{name}: is past the limit of {MAX_ROWS:,} rows, {MAX_CELLS:,} cells or {MAX_BYTES / 1e6:g} MB."
            )
        frame = file.read().to_pandas()
    except LimitError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{name}: the Parquet file is damaged or cut short.") from None
    return frame.reset_index() if any(frame.index.names) else frame


def _sheet(content: bytes, name: str, expected: Collection[str]) -> Iterator[Record]:
    """The rows of the sheet whose header fits best."""
    import openpyxl

    def rows(sheet: "openpyxl.worksheet.worksheet.Worksheet") -> Iterator[Record]:
        sheet.reset_dimensions()
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if line > MAX_ROWS:
                raise LimitError(f"{name}: has more than the limit of {MAX_ROWS:,} rows.")
            yield line, ["" if value is None else str(value) for value in values]

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise LimitError(f"{name}: unpacks to more than the limit of {MAX_BYTES / 1e6:g} MB.")
        sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
        found = [_find_header(list(itertools.islice(rows(s), _HEADER_WITHIN)), expected)[1][0] for s in sheets]
        if max(found) and found.count(max(found)) > 1:
            titles = ", ".join(quoted(s.title) for s, count in zip(sheets, found, strict=True) if count == max(found))
            raise InputError(f"{name}: the sheets {titles} each hold such a table. Save the one to use on its own.")
        yield from rows(sheets[found.index(max(found))])
    except InputError:
        raise
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{name}: is damaged, or is not an xlsx workbook.") from None


def _escaped(text: str) -> str:
    return "'" + text if re.match(_FORMULA, text) and not re.fullmatch(_NUMBER, text) else text


def _unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and re.match(_FORMULA, text) else text


def csv_text(frame: pd.DataFrame, separator: str = ",") -> str:
    """CSV without the index. Text that a spreadsheet would run gets an apostrophe, which `read_table` takes off."""
    safe = frame.copy()
    for column, values in frame.items():
        if not pd.api.types.is_numeric_dtype(values):
            text = values.astype("str").fillna("")
            safe[column] = text.map(_escaped) if text.str.match(_FORMULA).any() else text
    safe.columns = [_escaped(str(column)) for column in frame.columns]
    return safe.to_csv(index=False, sep=separator, lineterminator="\n")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None) -> None:
    """Write CSV, TSV or Parquet by the path's ending, atomically. No path means CSV on standard output."""
    if path is None:
        sys.stdout.write(csv_text(frame))
        return
    ending = Path(path).suffix.lower()
    if ending in (".xlsx", ".xls", ".gz"):
        raise InputError(f"{path}: tables are written as .csv, .tsv or .parquet.")
    if ending == ".parquet":
        write_bytes(path, frame.to_parquet(index=False, compression="zstd"))
    else:
        write_bytes(path, csv_text(frame, "\t" if ending == ".tsv" else ",").encode())
