"""The folder that a collection writes, and from which a stopped one carries on."""

import gzip
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from compcate.errors import InputError
from compcate.io.files import read_bytes, write_bytes
from compcate.io.tables import write_table
from compcate.postgres.collect.sql import Statement
from compcate.postgres.reading.json_plans import RECORD_VERSION, decode_json, plans_in_value
from compcate.postgres.table import ARMS, PlanTable, plan_table, plan_table_by_arm

Record = dict[str, Any]
ABOUT = "recording.json"
JOURNAL = "progress.jsonl"
UNITS = "units.parquet"
NOT_RUN = "not_run"  # a record's key for why its query was only planned


class Recording:
    """Each finished query is appended to a journal at once; `finish` turns the journal into the final files."""

    def __init__(
        self, folder: Path, workload: Sequence[Statement], arms: Sequence[str], design: dict[str, Any]
    ) -> None:
        """`design` is everything that has to be the same for two sittings to make one recording."""
        self.folder, self._arms, self._design = folder, tuple(arms), design
        self._plan_files = [folder / f"{arm}.jsonl.gz" for arm in arms]
        self._keys = dict(zip(workload, _numbered(statement.sql for statement in workload), strict=True))
        self._done: dict[tuple[str, int], list[Record]] = {}
        if (folder / ABOUT).exists():
            self._resume()
        elif any(path.exists() for path in (*self._plan_files, folder / UNITS, folder / JOURNAL)):
            raise InputError(f"{folder}: already holds plans that would be overwritten. Choose another --out.")

    def __len__(self) -> int:
        return len(self._done)

    def remaining(self) -> list[Statement]:
        """Those that were only planned are among them, since the user may now allow what held them back."""
        not_run = self.not_run()
        return [each for each, key in self._keys.items() if key not in self._done or each.name in not_run]

    def not_run(self) -> dict[str, str]:
        firsts = {statement.name: self._done[key][0] for statement, key in self._keys.items() if key in self._done}
        return {name: record[NOT_RUN] for name, record in firsts.items() if NOT_RUN in record}

    def add(self, statement: Statement, arms: list[Record]) -> None:
        if not self._done:
            self._describe({})
        sql, occurrence = key = self._keys[statement]
        entry = json.dumps({"query": sql, "occurrence": occurrence, "arms": arms})
        try:
            with (self.folder / JOURNAL).open("a", encoding="utf-8") as journal:
                journal.write(f"\n{entry}")  # the line break comes first, to end a line that a kill cut short
        except OSError as error:
            raise InputError(f"{self.folder / JOURNAL}: cannot be written: {error.strerror}.") from None
        self._done[key] = arms

    def finish(self, about: dict[str, Any]) -> PlanTable:
        plans = []
        for arm, path in enumerate(self._plan_files):
            records = [
                {**self._done[key][arm], "version": RECORD_VERSION, "query_id": statement.name, "query": statement.sql}
                for statement, key in self._keys.items()
                if key in self._done
            ]
            lines = "".join(json.dumps(record) + "\n" for record in records)
            write_bytes(path, gzip.compress(lines.encode(), mtime=0))
            plans.append(plans_in_value(records, str(path)))
        table = (
            plan_table(*plans) if self._arms == ARMS else plan_table_by_arm(dict(zip(self._arms, plans, strict=True)))
        )
        write_table(table.frame, self.folder / UNITS)
        self._describe({"queries": len(self), **about})
        (self.folder / JOURNAL).unlink(missing_ok=True)
        return table

    def _describe(self, about: dict[str, Any]) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.folder}: cannot be made a folder: {error.strerror}.") from None
        content = {"version": RECORD_VERSION, "design": self._design, **self._earlier_about(), **about}
        write_bytes(self.folder / ABOUT, json.dumps(content, indent=2).encode() + b"\n")

    def _earlier_about(self) -> dict[str, Any]:
        path = self.folder / ABOUT
        try:
            return dict(json.loads(read_bytes(path))) if path.exists() else {}
        except (ValueError, TypeError):
            raise InputError(f"{path}: is damaged, or is not from compcate collect. Choose another --out.") from None

    def _resume(self) -> None:
        about = self._earlier_about()
        if about.get("version") != RECORD_VERSION or not isinstance(about.get("design"), dict):
            raise InputError(f"{self.folder}: holds a recording in another format. Choose another --out.")
        earlier = about["design"]
        if changed := [name for name in self._design | earlier if earlier.get(name) != self._design.get(name)]:
            raise InputError(
                f"{self.folder}: holds a recording that differs from this one in: {', '.join(changed)}. "
                "Repeat the earlier command to carry it on, or choose another --out."
            )
        try:
            arms = [
                dict(zip(_numbered(record["query"] for record in records), records, strict=True))
                for records in map(_read_records, self._plan_files)
            ]
            self._done = {key: [arm[key] for arm in arms] for key in arms[0] if all(key in arm for arm in arms)}
            for entry in _read_records(self.folder / JOURNAL):
                self._done[entry["query"], entry["occurrence"]] = entry["arms"]
        except (KeyError, TypeError):
            raise InputError(f"{self.folder}: its files of plans are damaged. Choose another --out.") from None
        if dropped := self._done.keys() - self._keys.values():
            raise InputError(
                f"{self.folder}: holds recorded queries that this workload lacks ({len(dropped)}), and they would "
                "be lost. Choose another --out."
            )


def _numbered(texts: Iterable[str]) -> list[tuple[str, int]]:
    """A query is known by its text, so that the file can be edited around it; repeats are told apart by a count."""
    seen, keys = Counter[str](), []
    for text in texts:
        seen[text] += 1
        keys.append((text, seen[text]))
    return keys


def _read_records(path: Path) -> list[Record]:
    records = []
    for line in read_bytes(path).decode(errors="replace").split("\n") if path.exists() else []:
        try:
            records.append(decode_json(line, 0, str(path))[0])
        except InputError:  # cut short by a kill: that query is run again
            continue
    return records
