"""A class on one server: visitors move sliders on the Units and Compare pages, and some train on their own upload.

    python -m benchmarks.classroom [--release CHECKOUT] [--visitors 30] [--seconds 300] [--size 2000]

It starts the server itself, on loopback with an empty cache. The exit status is 1 if a check fails. With a
checkout of the first release, that release's own version of this class is held afterwards.
"""

import argparse
import asyncio
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.server import Server, running_server
from benchmarks.visitor import Visitor, visiting
from compcate.domains import get_domain
from compcate.experiments import Scenario, evaluate
from compcate.io.tables import csv_text

LOOK = (5, 25)  # seconds for which a visitor looks at a new result before moving a slider again
MOST_BYTES = 3e9
MOST_WAIT = 5  # seconds, at the 95th percentile
MEMORY, WAIT = "Peak memory in each fifth of the class", "Wait for a result: median, 95th percentile, longest"
TARGETS = {MEMORY: f"under {MOST_BYTES / 1e9:g} GB", WAIT: f"{MOST_WAIT} s at the 95th percentile"}
_REFITTED = 3
_MARK = re.compile(rb"visitor(\d+)-")  # starts the id of each uploaded unit


@dataclass
class Notes:
    """What the whole class saw."""

    errors: list[str] = field(default_factory=list)
    waits: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))  # by visitor
    marks: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))  # whose uploads each visitor saw
    effects: dict[tuple[Scenario, bool], dict[int, pd.Series]] = field(default_factory=lambda: defaultdict(dict))
    fit_times: dict[tuple[Scenario, str, str], dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    downloaded: dict[int, str] = field(default_factory=dict)  # the list that each visitor last downloaded
    memory: list[int] = field(default_factory=list)  # each second
    processor_seconds: float = 0.0


def uploads(number: int) -> bool:
    return number % 6 == 2


def shows_result(visitor: Visitor) -> bool:
    """Whether the page has one for the sliders as they stand."""
    return "results" in visitor.blocks and "outdated" not in visitor.blocks


async def note_page(notes: Notes, number: int, visitor: Visitor, scenario: Scenario) -> None:
    for element in visitor.elements:
        notes.marks[number].update(map(int, _MARK.findall(element.SerializeToString())))
    if not shows_result(visitor):
        return
    shown = visitor.widget("scores") or visitor.widget("unit-list")
    if uploads(number) or shown is None or notes.downloaded.get(number) == shown.json:
        return
    notes.downloaded[number] = shown.json
    if visitor.widget("scores"):
        for row in (await visitor.download("comparison")).dropna(subset="seconds").itertuples():
            notes.fit_times[scenario, row.model, row.state][number] = row.seconds
    else:
        listed = await visitor.download("effects")
        quick = bool(listed["lower"].isna().all())
        notes.effects[scenario, quick][number] = listed.set_index("unit_id")["effect"].sort_index()


async def train_on_an_upload(visitor: Visitor, number: int) -> None:
    """Everyone's file has the same name."""

    async def wait_for(key: str) -> None:
        while visitor.widget(key) is None and not visitor.errors:
            await visitor.linger(1)

    table = get_domain("parallel").draw(300, number).runs.to_pandas()
    table["unit_id"] = f"visitor{number}-" + table["unit_id"]
    await visitor.open("your-data")
    await visitor.upload("own-table", "units.csv", csv_text(table).encode())
    await wait_for("own-composition")
    await visitor.set("own-composition", string_value=visitor.widget("own-composition").options[1])
    await visitor.set("own-better", string_array_value={"data": [visitor.widget("own-better").options[0].content]})
    await wait_for("own-train")
    await visitor.set("own-train", trigger_value=True)


async def attend(server: Server, number: int, size: int, ends: float, notes: Notes) -> None:
    rng, scenario = random.Random(number), Scenario(size=size)
    async with visiting(server.address) as visitor:
        if uploads(number):
            await train_on_an_upload(visitor, number)
        moved = time.monotonic()
        await visitor.open("compare" if number % 3 == 1 else "", size=size)
        while True:
            while not shows_result(visitor) and not visitor.errors:
                await note_page(notes, number, visitor, scenario)
                await visitor.linger(5)
            notes.waits[number].append(time.monotonic() - moved)
            await note_page(notes, number, visitor, scenario)
            leaves = time.monotonic() + rng.uniform(*LOOK)
            while (left := leaves - time.monotonic()) > 0:
                await visitor.linger(left)
                await note_page(notes, number, visitor, scenario)
            if visitor.errors or (moved := time.monotonic()) > ends:
                break
            if rng.random() < 0.7:
                scenario = replace(scenario, bias=rng.choice([bias for bias in range(11) if bias != scenario.bias]))
                await visitor.set("bias", double_array_value={"data": [scenario.bias]})
            else:
                depth = rng.choice([d for d in visitor.widget("depth").options if d != str(scenario.depth or "any")])
                scenario = replace(scenario, depth=None if depth == "any" else int(depth))
                await visitor.set("depth", string_array_value={"data": [depth]})
        notes.errors += visitor.errors


async def hold_class(server: Server, visitors: int, seconds: float, size: int) -> Notes:
    notes, ends = Notes(), time.monotonic() + seconds
    # A visitor who never gets an answer ends in a TimeoutError.
    visits = [asyncio.wait_for(attend(server, n, size, ends, notes), seconds + 300) for n in range(visitors)]
    everyone = asyncio.gather(*visits, return_exceptions=True)
    while not everyone.done():
        notes.memory.append(server.resident_bytes())
        await asyncio.sleep(1)
    notes.processor_seconds = sum(server.processor_seconds())
    notes.errors += [f"Visitor {number}: {error!r}" for number, error in enumerate(everyone.result()) if error]
    return notes


def checks(notes: Notes, server: Server, visitors: int) -> dict[str, tuple[str, bool]]:
    """By what is checked: what was found, and whether that is right."""
    errors = len(notes.errors) + server.log.read_text().count("Traceback")
    uploaders = [number for number in range(visitors) if uploads(number)]
    strays = sum(len(seen - {number}) for number, seen in notes.marks.items())
    own = sum(number in notes.marks[number] for number in uploaders)
    # Processor time is never the same twice, so equal fit times are one fit.
    shared = [set(times.values()) for times in notes.fit_times.values() if len(times) > 1]
    common = [list(seen.values()) for seen in notes.effects.values() if len(seen) > 1]
    alike = sum(all(each.equals(seen[0]) for each in seen) for seen in common)
    refitted = sorted(notes.effects, key=lambda key: key[1])
    refitted = list(dict.fromkeys(refitted[:1] + refitted[1 - _REFITTED :]))
    with threadpool_limits(1):
        same = sum(
            np.array_equal(
                evaluate(scenario, "compositional", quick=quick, with_parts=True).predictions["effect"].sort_index(),
                next(iter(notes.effects[scenario, quick].values())),
                equal_nan=True,
            )
            for scenario, quick in refitted
        )
    peaks = [max(part) / 1e9 for part in np.array_split(notes.memory, 5)]
    waits = [wait for own in notes.waits.values() for wait in own] or [np.nan]
    moves = [len(notes.waits[number]) for number in range(visitors)]
    return {
        "Errors, on a page or in the log": (str(errors), not errors),
        "Uploads seen by their owner, and by anyone else": (
            f"{own} of {len(uploaders)}, and {strays}",
            own == len(uploaders) and not strays,
        ),
        "Fits that several visitors saw, and that ran once": (
            f"{sum(len(times) == 1 for times in shared)} of {len(shared)}",
            {len(times) for times in shared} == {1},
        ),
        "Results that were the same for every visitor": (f"{alike} of {len(common)}", alike == len(common) > 0),
        "Results that equal a fit made alone, bit for bit": (f"{same} of {len(refitted)}", same == len(refitted)),
        MEMORY: (
            f"{', '.join(f'{peak:.2f}' for peak in peaks)} GB",
            max(notes.memory) < MOST_BYTES,
        ),
        "Results for each visitor: fewest, most": (f"{min(moves)}, {max(moves)}", min(moves) > 0),
        WAIT: (
            ", ".join(f"{wait:.1f} s" for wait in np.quantile(waits, [0.5, 0.95, 1])),
            np.quantile(waits, 0.95) <= MOST_WAIT,
        ),
        "Processor time of the server and its workers": (f"{notes.processor_seconds:.0f} s", True),
    }


def released(checkout: Path, options: argparse.Namespace) -> dict[str, str]:
    """What the release's own class found, by what is checked."""
    settings = [f"--{name}={getattr(options, name)}" for name in ("visitors", "seconds", "size")]
    table = subprocess.run(
        [sys.executable, "-m", "benchmarks.classroom", *settings],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    ).stdout
    return dict(re.findall(r"^\| (.+) \| (.+) \|$", table, re.MULTILINE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, metavar="CHECKOUT")
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--size", type=int, default=2000, help="training units: one of the sidebar's choices")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with running_server(Path(folder)) as server:
            notes = asyncio.run(hold_class(server, options.visitors, options.seconds, options.size))
        print(*notes.errors, server.log.read_text(), sep="\n", file=sys.stderr)
        found = checks(notes, server, options.visitors)
    before = released(options.release.resolve(), options) if options.release else {}
    print("| Check | Found | Release 0.1.0 | Target |\n" + "| --- " * 4 + "|")
    for name, (text, right) in found.items():
        print(
            f"| {name} | {text}{'' if right else ' **(fails)**'} | {before.get(name, '')} | {TARGETS.get(name, '')} |"
        )
    sys.exit(not all(right for _, right in found.values()))


if __name__ == "__main__":
    main()
