"""Several arms, several runs of a unit, roles and groups."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from compcate.errors import InputError, LimitError
from compcate.io.files import Upload
from compcate.io.tables import csv_text
from compcate.units import ADDITIVE, HIERARCHICAL, MIXED, Units, read_units
from compcate.units.chunks import read_units_in_chunks
from compcate.units.editable import Tree, units_of

RUNS = """\
unit_id,run_id,node_id,parent_id,component,treatment,outcome,input_role,component_group
q,part,join,,Join,base,1,,joins
q,part,scan,join,Scan,index,2,outer,scans
q,10,join,,Join,base,3,,
q,10,scan,join,Scan,base,4,outer,
q,2,scan,join,Scan,base,6,inner,
q,2,join,,Join,base,5,,
q,,scan,,Scan,memory,7,,
p,,scan,,Scan,index,8,,
"""


def read(text=RUNS, **options):
    return read_units(Upload("runs.csv", text.encode()), **(options or {"control": "base"}))


def test_runs_are_trees_of_one_unit_and_each_row_has_its_own_arm():
    units = read()
    assert units.arm_labels == ("base", "index", "memory")
    assert units.tree_run.tolist() == ["2", "10", "", "part", ""]
    assert units.tree_arm.tolist() == [0, 0, 2, MIXED, 1]
    assert units.arm.tolist() == [0, 0, 0, 0, 2, 0, 1, 1]
    assert units.tree_of.tolist() == [[0, 0, 2], [4, 4, 4]]
    assert units.groups == ("joins", "scans")
    np.testing.assert_array_equal(units.outcomes("additive"), [[9, np.nan, 7], [np.nan, 8, np.nan]])
    assert ADDITIVE.total(units, units.outcome).tolist() == [11, 7, 7, 3, 8]
    assert HIERARCHICAL.total(units, units.outcome).tolist() == [5, 3, 7, 1, 8]
    assert units.whole_runs().tree_arm.tolist() == [0, 0, 2, 1]
    assert units.paired_components(0, 2)[["row0", "row1"]].to_numpy().tolist() == [[0, 4], [1, -1], [7, 7]]


def test_a_row_keeps_its_line_when_units_are_taken_and_sorted():
    units = read().sorted().take([1])
    assert [units.place(row) for row in np.flatnonzero(units.outcome == 6)] == ["runs.csv, line 6"]
    assert Units.from_pandas(units.to_pandas()).place(0) == 'Unit "q", run "2", node "join"'


def test_labels_runs_roles_and_groups_survive_frames_files_graphs_and_chunks():
    units, table = read(), read().to_pandas()
    chunks = list(read_units_in_chunks(Upload("runs.csv", RUNS.encode()), control="base", rows=2))
    assert [chunk.units.arm_labels for chunk in chunks] == [units.arm_labels] * 2
    for again in (Units.from_pandas(table), read(csv_text(table)), Units.from_networkx(units.to_networkx())):
        assert again.arm_labels == units.arm_labels
        assert_frame_equal(again.sorted().to_pandas(), units.sorted().to_pandas())
    edited = units_of([Tree.from_units(units.take_trees(np.array([0])))], [])
    assert (edited.role.tolist(), edited.groups) == (["", "inner"], ("joins", "scans"))


def test_runs_made_in_code_are_written_apart():
    thrice = read().take_trees(np.array([4, 4, 4]))
    assert Units.from_pandas(thrice.to_pandas()).tree_run.tolist() == ["1", "2", "3"]


def test_arms_are_recoded_by_label():
    units = read().with_arms(["memory", "spare", "BASE", "index"])
    assert units.tree_arm.tolist() == [2, 2, 0, MIXED, 3]
    assert read(arms=units.arm_labels).sorted().arm.tolist() == units.sorted().arm.tolist()
    for refused in (lambda: read().with_arms(["base", "index"]), lambda: read(arms=["base", "index"])):
        with pytest.raises(InputError, match='line 8: treatment is "memory", which is not one of the arms'):
            refused()


def test_a_seventeenth_arm_and_a_class_in_two_groups_are_refused():
    more = [f"u{arm},,scan,,Scan,arm{arm},1,,\n" for arm in range(14)]
    assert read(RUNS + "".join(more[:13])).n_arms == 16
    with pytest.raises(LimitError, match="limit of 16 arms"):
        read(RUNS + "".join(more))
    with pytest.raises(InputError, match=r"line 9: .* A class belongs to one group"):
        read(RUNS.replace("index,8,,", "index,8,,joins"))
