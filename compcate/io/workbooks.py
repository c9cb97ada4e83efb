"""The sheets of an xlsx workbook. One is read, and none is passed over in silence."""

import io
import itertools
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from compcate.errors import CompcateError, CompcateWarning, InputError, LimitError, listed, quoted
from compcate.io.files import MAX_BYTES

Record = tuple[int, Sequence[str]]
"""A line's number and its cells."""

HEADER_WITHIN = 50  # filled lines
_UNMISTAKABLE = 4  # expected names in one header; a summary or a legend may well hold two or three


@contextmanager
def opened(file: str | io.BytesIO, name: str) -> Iterator[dict[str, Any]]:
    """The sheets by their titles."""
    import openpyxl

    try:
        with zipfile.ZipFile(file) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise LimitError(f"{name}: unpacks to more than the limit of {MAX_BYTES / 1e6:g} MB.")
        with open(file, "rb") if isinstance(file, str) else file as content:  # noqa: PTH123
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
            yield {sheet.title: sheet for sheet in book.worksheets}
    except (CompcateError, CompcateWarning):
        raise
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{name}: is damaged, or is not an xlsx workbook.") from None


def records(sheet: Any, check_size: Callable[[int, int], None]) -> Iterator[Record]:
    """`check_size` is given the rows so far and their mean width."""
    sheet.reset_dimensions()
    cells = 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells += len(values)
        check_size(line, cells // line)
        yield line, ["" if value is None else str(value) for value in values]


def tables(sheets: dict[str, Any], check_size: Callable[[int, int], None]) -> dict[str, list[Record]]:
    """The first filled lines of each sheet that has enough of them for a header and a row."""
    filled = {
        title: list(itertools.islice((r for r in records(sheet, check_size) if "".join(r[1]).strip()), HEADER_WITHIN))
        for title, sheet in sheets.items()
    }
    return {title: opening for title, opening in filled.items() if len(opening) > 1}


def named_sheet(titles: Sequence[str], wanted: str, name: str) -> str:
    for title in titles:
        if title.strip().casefold() == wanted.strip().casefold():
            return title
    raise InputError(f"{name}: has no sheet {quoted(wanted)}. Its sheets are {listed(titles, len(titles))}.")


def evident_sheet(openings: dict[str, list[Record]], found: dict[str, int], name: str) -> str:
    """Of several tables, the only one that can be meant. `found` counts the expected names in each header."""
    best = max(openings, key=found.__getitem__)
    others = [title for title in openings if title != best]
    alone = all(2 * found[title] < found[best] for title in others)
    longest = all(len(openings[title]) < len(openings[best]) for title in others)
    if not (alone and (found[best] >= _UNMISTAKABLE or (longest and found[best] > 1))):
        raise InputError(
            f"{name}: the sheets {listed(list(openings))} each hold such a table as could be meant. Name the one to "
            "read (--sheet NAME), or put all the rows that belong together on one sheet."
        )
    warnings.warn(
        f"{name}: the sheet {quoted(best)} is read, and not {listed(others)}. --sheet NAME chooses.",
        CompcateWarning,
        stacklevel=1,
    )
    return best
