"""A units table of any length, some thousands of units at a time.

A unit's rows may stand anywhere in the file. So its blocks go to a temporary file, each sorted by unit, and a chunk
is one slice of every block. Memory holds a chunk and the units' ids.
"""

import itertools
import mmap
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from compcate.arrays import IntArray
from compcate.errors import LimitError, WriteError
from compcate.io.files import Source
from compcate.io.numerals import Census
from compcate.io.tables import Table, table_blocks
from compcate.units.arms import read_arms
from compcate.units.table import RESERVED, checked_columns, map_columns, units_from_table
from compcate.units.units import Units

MAX_UNITS = 10_000_000
CHUNK_ROWS = 100_000
_CHUNK_CELLS = 3_000_000
_MOST_SPELLINGS = 1_000  # of the treatments: far past the limit of arms, so no more need be kept
_IDS = ("unit_id", "node_id", "parent_id", "run_id")  # are never read as numbers, and so need no census
_UNIT, _LINE = " unit", " line"  # no column's name starts with a space


@dataclass(frozen=True)
class Chunk:
    units: Units
    done: float  # the share of the file's rows that this chunk and those before it hold


def read_units_in_chunks(
    source: Source,
    *,
    control: str | None = None,
    arms: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    ignore: Collection[str] = (),
    sheet: str | None = None,
    rows: int = CHUNK_ROWS,
) -> Iterator[Chunk]:
    """The units that `read_units` gives, in its order, in chunks of about `rows` rows."""
    columns = columns or {}
    typed = table_blocks(source, [*RESERVED, *columns.values(), *ignore], sheet=sheet)
    blocks = (checked_columns(map_columns(block, columns, ignore)) for block in typed)
    opening = list(itertools.islice(blocks, 2))
    first = opening[0]
    if len(opening) == 1 and len(first.data) <= rows:
        yield Chunk(units_from_table(first, control, arms), 1.0)
        return
    try:
        with tempfile.TemporaryFile() as spool:
            sizes, census, treatments = _spool(itertools.chain(opening, blocks), spool)
            arms = read_arms(replace(first, data=treatments), control, arms)[1]  # a chunk may hold only some
            ends = np.cumsum(sizes)
            chunk = (ends - sizes) // min(rows, _CHUNK_CELLS // len(first.data.columns))
            for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(chunk)) + 1), len(sizes)]):
                table = replace(first, data=_rows_of(spool, start, stop), whole=census)
                yield Chunk(units_from_table(table, arms=arms), float(ends[stop - 1] / ends[-1]))
    except OSError as error:
        raise WriteError(
            f"{first.name}: cannot be sorted in the temporary folder: {error.strerror}. TMPDIR chooses another."
        ) from None


def _spool(blocks: Iterator[Table], spool: BinaryIO) -> tuple[IntArray, dict[str, Census], pd.DataFrame]:
    """Write the blocks, and return each unit's number of rows, each text column's census and the treatments."""
    numbers = defaultdict[str, int](itertools.count().__next__)
    census: dict[str, Census] = {}
    sizes, writer, treatments = np.zeros(0, np.int64), None, pd.DataFrame()
    for block in blocks:
        codes, ids = pd.factorize(block.text("unit_id"))
        number = np.fromiter(map(numbers.__getitem__, ids.to_numpy(object)), np.int64, len(ids))
        if len(numbers) > MAX_UNITS:
            raise LimitError(f"{block.name}: has more than the limit of {MAX_UNITS:,} units.")
        if len(numbers) > len(sizes):
            sizes = np.pad(sizes, (0, len(numbers)))
        sizes[number] += np.bincount(codes)
        census = {name: census.get(name, Census()) + block.census[name] for name in block.census if name not in _IDS}
        if "treatment" in block.data and len(treatments) < _MOST_SPELLINGS:
            treatments = pd.concat([treatments, block.data[["treatment"]]]).drop_duplicates()
        data = block.data.assign(**{_UNIT: number[codes], _LINE: block.data.index})
        arrow = pa.Table.from_pandas(data, preserve_index=False).take(number[codes].argsort()).combine_chunks()
        writer = writer or pa.ipc.new_file(spool, arrow.schema)
        writer.write_table(arrow)
    assert writer is not None
    writer.close()
    spool.flush()
    return sizes[: len(numbers)], census, treatments


def _rows_of(spool: BinaryIO, start: int, stop: int) -> pd.DataFrame:
    """The rows of the units with these numbers, in the file's order. The pages that it maps go when it returns."""
    reader = pa.ipc.open_file(pa.py_buffer(mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ)))
    slices = []
    for block in map(reader.get_batch, range(reader.num_record_batches)):
        low, high = np.searchsorted(block[_UNIT].to_numpy(), [start, stop])
        slices += [block.slice(low, high - low)] if low < high else []
    rows = pa.Table.from_batches(slices).drop_columns(_UNIT).combine_chunks()
    return rows.take(rows[_LINE].to_numpy().argsort()).to_pandas(use_threads=False).set_index(_LINE)
