"""A what-if about a query, held against what a real server then does."""

import numpy as np
import pytest

from compcate import WhatIf, make_model
from compcate.postgres.collect.collector import Protocol, collect
from compcate.postgres.collect.session import Arm
from compcate.postgres.collect.sql import Statement
from compcate.postgres.edit_rules import PLAN_RULES
from compcate.units import Units

SMALL, LARGE = 2_500, 25_000
# The changes are tenfold and more. Runs are short, and the fastest of several is kept, so that other work on the
# machine seldom touches the one that counts.
FACTOR = 2.5


def test_a_larger_table_and_an_index_do_what_the_what_if_says(database, tmp_path):
    connection, dsn = database
    sizes = [*np.geomspace(1_000, 40_000, 12).astype(int), SMALL, LARGE]
    for size in sizes:
        connection.execute(f"create table t{size} as select n as a, n % 9 as b from generate_series(1, {size}) n")
        connection.execute(f"create index on t{size} (a); analyze t{size}")
    query = "select sum(b) from t{} where a <= {}".format
    workload = [
        Statement(f"{size} {share}", query(size, size * share // 1000)) for share in (10, 5, 20, 30) for size in sizes
    ]
    arms = {"control": Arm(dsn, {"enable_indexscan": "off", "enable_bitmapscan": "off"}), "treated": Arm(dsn)}
    rows = collect(workload, arms, tmp_path, Protocol(repeats=5, keep_fastest=True)).table.frame
    units = Units.from_pandas(rows.drop(columns="relation"))
    held_out = np.array([int(name.split()[0]) in (SMALL, LARGE) for name in units.ids])
    model = make_model(composition="additive").fit(units.take(~held_out))

    small, scan = units.select([f"{SMALL} 10"]).without_outcomes(), f"seq-scan-t{SMALL}-1"
    planned = rows[(rows.unit_id == f"{SMALL} 10") & (rows.treatment == 0)].set_index("node_id").loc[scan]
    grown = WhatIf(model, small, rules=PLAN_RULES)
    for name in ("cost", "table_cost", "rows_out"):
        grown = grown.set(scan, name, planned[name] * LARGE / SMALL, arm=0)
    indexed = WhatIf(model, units.select([f"{LARGE} 10"]).without_outcomes(), rules=PLAN_RULES).answer().unit.after

    measured = units.outcomes("additive")
    without_index, with_index = measured.loc[f"{LARGE} 10"]
    assert without_index > FACTOR * max(measured.loc[f"{SMALL} 10", "y0"], with_index)
    for predicted, ms in [
        (grown.answer().unit.after["y0"], without_index),
        (indexed["y1"], with_index),
        (-indexed["effect"], without_index - with_index),
    ]:
        assert np.log(predicted / ms) == pytest.approx(0, abs=np.log(FACTOR))
