"""Tables as users have them, read strictly, and tables for users, safe in a spreadsheet."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compcate.arrays import FloatArray
from compcate.errors import InputError, LimitError, quoted
from compcate.io import numerals, table_formats
from compcate.io.files import MAX_BYTES, Source, Upload, check_table_name, read_bytes, replacing, source_name
from compcate.io.numerals import Census
from compcate.io.table_formats import FORMULA, Limits, read_blocks, typed_cells

WHOLE = Limits(size=MAX_BYTES, rows=5_000_000, cells=100_000_000)
IN_BLOCKS = Limits(size=50_000_000_000, rows=200_000_000, cells=5_000_000_000)
_SAME_AS_PYTHON = 1e-4, 1e9  # the sizes between which Arrow and Python both write no exponent
_NUMBER = r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?"


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as they were typed, indexed by line number, with "" for an empty one.

    A column that came as numbers, from pandas or Parquet, stays numeric until `text` is asked for.
    """

    name: str
    data: pd.DataFrame
    separator: str = ""  # none for a workbook or a frame
    whole: Mapping[str, Census] | None = None  # where these rows are part of a file: each text column of all of it
    sheet: str = ""  # of a workbook

    @classmethod
    def from_pandas(cls, frame: pd.DataFrame, name: str = "table", expected: Collection[str] = ()) -> "Table":
        return cls(name, typed_cells(frame, expected, name))

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every column as text."""
        return pd.DataFrame({column: self.text(column) for column in self.data}, index=self.data.index)

    @cached_property
    def census(self) -> Mapping[str, Census]:
        """Of each column of text."""
        return _Censuses(self.data) if self.whole is None else self.whole

    def line(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.data.index[row]}"

    @property
    def before_line(self) -> str:
        """What stands before a line's number in `place`."""
        return f"{self.name}, {'line' if self.separator else 'row'}"

    def place(self, row: int) -> str:
        """Where the row at this position stands, as a message should begin."""
        return f"{self.before_line} {self.data.index[row]}"

    def text(self, column: str) -> pd.Series:
        values = self.data[column]
        return values.astype("str").fillna("").str.removesuffix(".0") if _is_numeric(values) else values

    def holds_numbers(self, column: str) -> bool:
        """Whether most of what is filled in is a number."""
        return _is_numeric(self.data[column]) or self.census[column].mostly_numbers

    def numbers(self, column: str, remedy: str = "") -> FloatArray:
        """The column as floats, NaN where it is empty. Anything else that is not a finite number is an error."""
        cells = self.data[column]
        if _is_numeric(cells):
            values = cells.to_numpy(float, na_value=np.nan)
            bad = np.isinf(values)
        else:
            values = numerals.to_numbers(cells, self._mark(column))
            bad = ~np.isfinite(values)
            bad[bad] = ~numerals.is_missing(cells[bad]).to_numpy()
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                f"{self.place(row)}: {column} is {quoted(cells.iloc[row])}, which is not a number.{remedy}"
            )
        return values

    def _mark(self, column: str) -> numerals.Mark:
        """The decimal mark: what this column proves, else what the others prove, else a point if that is safe."""
        cells, own = self.data[column], self.census[column]
        others = {mark for name in self.census if not name.endswith("_id") for mark in self.census[name].marks}
        if self.separator != ";" and not own.has_comma and (not self.separator or "," not in others):
            return "."
        marks = own.marks or others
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


class _Censuses(Mapping[str, Census]):
    """Each is taken when it is first asked for: that of a column of ids is slow, and seldom needed."""

    def __init__(self, data: pd.DataFrame) -> None:
        self._data = data
        self._taken: dict[str, Census | None] = {name: None for name, cells in data.items() if not _is_numeric(cells)}

    def __getitem__(self, name: str) -> Census:
        census = self._taken[name] = self._taken[name] or Census.of(self._data[name])
        return census

    def __iter__(self) -> Iterator[str]:
        return iter(self._taken)

    def __len__(self) -> int:
        return len(self._taken)


def _is_numeric(values: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(values))


def read_table(source: Source, expected: Collection[str] = (), *, sheet: str | None = None) -> Table:
    """Read a table. Its header is the first line that holds the most `expected` names, in any letter case.

    A workbook with several tables needs its `sheet` named, unless just one of them has the expected names.
    """
    name, content = source_name(source), read_bytes(source, WHOLE.size)
    if not content.startswith((b"PAR1", b"PK")) and content.count(b"\n") > WHOLE.rows + 100:
        raise LimitError(f"{name}: has more than the limit of {WHOLE.rows:,} rows.")
    blocks = list(table_blocks(Upload(name, content), expected, WHOLE, sheet=sheet))
    return replace(blocks[0], data=pd.concat([block.data for block in blocks]))


def sheet_names(source: Source) -> list[str]:
    """The sheets of a workbook that may hold a table; none for any other file."""
    return table_formats.sheet_names(source, WHOLE)


def table_blocks(
    source: Source, expected: Collection[str] = (), limits: Limits = IN_BLOCKS, *, sheet: str | None = None
) -> Iterator[Table]:
    """The same table some thousands of rows at a time, for a file that may not fit in memory."""
    for data, origin in read_blocks(source, expected, limits, sheet):
        yield Table(origin.name, data, origin.separator, sheet=origin.sheet)


def _escaped(text: str) -> str:
    return "'" + text if re.match(FORMULA, text) and not re.fullmatch(_NUMBER, text) else text


def csv_text(frame: pd.DataFrame, separator: str = ",", *, header: bool = True) -> str:
    """CSV without the index. Text that a spreadsheet would run gets an apostrophe, which `read_table` takes off."""
    alone = len(frame.columns) == 1
    names = _written(pd.Series([str(column) for column in frame.columns], dtype="str"), separator, alone)
    lines = [separator.join(names)] if header else []
    if not frame.empty:
        columns = [pa.array(_written(values, separator, alone), pa.large_string()) for _, values in frame.items()]
        lines += pc.binary_join_element_wise(*columns, pa.scalar(separator, pa.large_string())).to_pylist()
    return "\n".join([*lines, ""])


def _written(values: pd.Series, separator: str, alone: bool) -> pd.Series:
    """A column's cells as they stand in the file. An empty cell that is `alone` needs quotes to make a line."""
    if _is_numeric(values):
        text = _shortest(values.to_numpy()) if values.dtype == np.float64 else values.astype("str").fillna("")
    else:
        text = values.astype("str").fillna("").str.replace(r"\r\n?", "\n", regex=True)
        text = text.map(_escaped) if text.str.match(FORMULA).any() else text
        if (special := text.str.contains(f'[{separator}"\n]')).any():
            text = text.mask(special, '"' + text.str.replace('"', '""', regex=False) + '"')
    return text.replace("", '""') if alone else text


def _shortest(values: FloatArray) -> pd.Series:
    """As Python writes floats. Arrow is ten times as fast, and differs on whole numbers and where exponents start."""
    text = pa.array(values, from_pandas=True).cast(pa.large_string()).fill_null("")
    ending = pa.array(["", ".0"], pa.large_string())
    text = pc.binary_join_element_wise(text, ending.take((values == np.trunc(values)).astype(np.int8)), ending[0])
    other = ((np.abs(values) < _SAME_AS_PYTHON[0]) & (values != 0)) | (np.abs(values) >= _SAME_AS_PYTHON[1])
    written = pa.array(map(repr, values[other].tolist()), pa.large_string())
    return pd.Series(pc.replace_with_mask(text, pa.array(other), written), dtype="str")


@contextmanager
def table_writer(path: str | os.PathLike[str] | None) -> Iterator[Callable[[pd.DataFrame], None]]:
    """A function that adds rows to a CSV, TSV or Parquet file, by the path's ending. The file appears only whole.

    No path means CSV on standard output.
    """
    ending = Path(path or "").suffix.lower()
    check_table_name(path)
    with ExitStack() as stack:
        file = None if path is None else stack.enter_context(replacing(path))
        parquet, started = None, False

        def write(frame: pd.DataFrame) -> None:
            nonlocal parquet, started
            if ending == ".parquet":
                import pyarrow.parquet as pq

                rows = pa.Table.from_pandas(frame, parquet and parquet.schema, preserve_index=False)
                parquet = parquet or stack.enter_context(pq.ParquetWriter(file, rows.schema, compression="zstd"))
                parquet.write_table(rows)
            elif file is None:
                sys.stdout.write(csv_text(frame, header=not started))
            else:
                file.write(csv_text(frame, "\t" if ending == ".tsv" else ",", header=not started).encode())
            started = True

        yield write


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None) -> None:
    """All of a table at once, through `table_writer`."""
    with table_writer(path) as write:
        write(frame)
