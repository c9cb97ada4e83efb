"""The units table: what it means, and what each fault in it is called."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from compcate.domains.own import TEMPLATE
from compcate.errors import InputError, LimitError
from compcate.io.files import Upload
from compcate.io.tables import csv_text
from compcate.units import Units, read_units, write_units
from compcate.units.chunks import read_units_in_chunks
from compcate.units.covariates import Encoding

CLEAN = """\
unit_id,node_id,parent_id,component,treatment,outcome,rows,disk,unit_load
q7,sort,,Sort,0,1.5,10,,3
q7,scan,sort,Scan,0,2.25,100,ssd,
q7,index,,Scan,1,0.5,10,NA,3
01,scan,,Scan,1,4,7,01,5
"""


def read(text, **options):
    return read_units(Upload("runs.csv", text.encode()), **options)


def assert_same(units, other):
    assert_frame_equal(units.to_pandas(), other.to_pandas(), check_like=True)


def test_a_table_becomes_a_tree_for_each_arm_with_its_text_as_typed():
    units = read(CLEAN)
    assert units.ids.tolist() == ["q7", "01"]
    assert (units.parent.tolist(), units.tree_arm.tolist()) == ([-1, 0, -1, -1], [0, 1, 1])
    assert units.tree_of.tolist() == [[0, 1], [2, 2]]
    assert units.covariates["disk"].fillna("").tolist() == ["", "ssd", "NA", "01"]
    assert units.covariates["unit_load"].tolist() == [3, 3, 3, 5]
    np.testing.assert_array_equal(units.outcomes("additive"), [[3.75, 0.5], [np.nan, 4]])
    np.testing.assert_array_equal(units.outcomes("hierarchical"), [[1.5, 0.5], [np.nan, 4]])


def test_the_template_is_a_valid_table_with_both_arms():
    assert read(TEMPLATE).tree_arm.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("q7,scan,sort", "q7,scan,join-9", 'line 3: node "scan" of unit "q7" has parent_id "join-9", which is not a'),
        ("q7,sort,,", "q7,sort,scan,", 'line 2: .* is in a cycle: "sort" -> "scan" -> "sort"'),
        ("01,scan,,", "01,scan,scan,", "line 5: .* is in a cycle"),
        ("q7,scan,sort", "q7,scan,", "line 3: .* two roots; the other is on line 2"),
        ("q7,scan,sort", "q7,sort,sort", "line 3: .* is repeated; it first stands on line 2"),
        ("2.25", "fast", 'line 3: outcome is "fast", which is not a number'),
        ("2.25", "1e31", "line 3: outcome is 1e\\+31; the limit"),
        (",100,", ",1OO,", 'line 3: rows is "1OO", which is not a number'),
        ("Sort,0", ",0", "line 2: component is empty"),
        ("Scan,0", "Scan,", "line 3: .* has no treatment"),
        ("Scan,1,4", "Scan,2,4", 'line 5: treatment is "2", not 0 or 1'),
        ("ssd,", "ssd,4", "line 3: unit_load .* one value for the whole unit"),
        ("parent_id", "feeds", 'has no column parent_id. Its columns are: "unit_id", "node_id", "feeds"'),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    with pytest.raises(InputError, match=f"^runs.csv[,:] {message}"):
        read(CLEAN.replace(old, new))


def test_other_labels_need_their_control_named():
    labelled = CLEAN.replace(",0,", ",Old,").replace(",1,", ",new,")
    with pytest.raises(InputError, match="say which is control"):
        read(labelled)
    assert_same(read(labelled, control="old").with_arms(["0", "1"]), read(CLEAN))
    assert read(labelled, control="old").take(slice(1)).arm_labels == ("old", "new")
    assert read(labelled, control="new").outcomes("additive").loc["q7"].tolist() == [0.5, 3.75]
    assert read(CLEAN.replace(",1,", ",1.0,"), control="1").tree_arm.tolist() == [0, 1, 0]
    with pytest.raises(InputError, match=r'no row has the control, "olde", .* The arms are "Old", "new"'):
        read(labelled, control="olde")


def test_columns_can_be_mapped_and_left_out():
    renamed = CLEAN.replace("unit_id", "Query Name").replace("outcome", "ms")
    assert_same(read(renamed, columns={"unit_id": "query name", "outcome": "ms"}), read(CLEAN))
    assert list(read(CLEAN, ignore=["Rows"]).covariates) == ["disk", "unit_load"]
    for options in ({"ignore": ["row"]}, {"columns": {"unit_id": "row"}}, {"columns": {"row": "rows"}}):
        with pytest.raises(InputError, match='"row"'):
            read(CLEAN, **options)


def flat(size, **columns):
    return pd.DataFrame({"unit_id": range(size), "node_id": "n", "parent_id": "", "component": "c"} | columns)


def test_numbers_with_a_unit_attached_are_not_taken_for_categories():
    with pytest.raises(InputError, match='line 2: wait is "0 ms", a number with a unit'):
        read(csv_text(flat(50, wait=[f"{i} ms" for i in range(50)])))
    assert read(csv_text(flat(50, memory=["64kB", "50MB"] * 25))).covariates["memory"].nunique() == 2


def test_a_level_that_looks_like_a_number_is_the_same_level_in_a_table_of_nothing_else():
    encoding = Encoding.learn(read(csv_text(flat(3, grade=["01", "A", "B"]))))
    assert encoding.apply(read(csv_text(flat(2, grade=["01", "7"])))).tolist() == [[1, 0, 0], [0, 0, 0]]


def test_whole_number_ids_survive_pandas_turning_them_into_floats():
    frame = flat(3, unit_id=5, node_id=[1, 2, 3], parent_id=[np.nan, 1, 2])
    assert Units.from_pandas(frame).parent.tolist() == read(frame.to_csv()).parent.tolist() == [-1, 0, 1]


def chain(depth):
    return flat(depth, unit_id="u", node_id=range(depth), parent_id=["", *range(depth - 1)])


def test_depth_and_classes_work_up_to_their_limits_and_are_refused_past_them():
    assert Units.from_pandas(chain(5000)).height[0] == 4999
    assert len(Units.from_pandas(flat(500, component=range(500))).classes) == 500
    for frame in (chain(5001), flat(501, component=range(501))):
        with pytest.raises(LimitError, match="limit"):
            Units.from_pandas(frame)


@pytest.mark.parametrize("name", ["u.csv", "u.tsv", "u.parquet"])
def test_written_units_read_back_the_same(name, tmp_path):
    write_units(read(CLEAN), tmp_path / name)
    assert_same(read_units(tmp_path / name), read(CLEAN))


@pytest.fixture
def shuffled(monkeypatch):
    """60 units of 1 to 5 nodes in any order, in blocks of 16 rows. Only the last row shows the decimal mark."""
    monkeypatch.setattr("compcate.io.table_formats._BLOCK_ROWS", 16)
    frame = pd.concat([chain(1 + unit % 5).assign(unit_id=f"u{unit}", treatment="ab"[unit % 2]) for unit in range(60)])
    frame = frame.sample(frac=1, random_state=0).astype("str")
    return frame.assign(size=["1.200"] * 179 + ["0,5"], grade=["01"] * 80 + ["B"] * 100)


@pytest.mark.parametrize("form", ["csv", "csv.gz", "parquet"])
def test_chunks_hold_the_units_of_the_whole_file_in_its_order(shuffled, form, tmp_path):
    path = tmp_path / f"units.{form}"
    shuffled.to_parquet(path) if form == "parquet" else shuffled.to_csv(path, sep=";", index=False)
    chunks = list(read_units_in_chunks(path, control="a", rows=10))
    joined = pd.concat([chunk.units.to_pandas() for chunk in chunks], ignore_index=True)
    assert_frame_equal(joined, read_units(path, control="a").to_pandas())
    assert set(joined["size"]) == {1200, 0.5}
    assert max(len(chunk.units.tree) for chunk in chunks) < 15
    assert chunks[-1].done == 1


def test_a_fault_in_a_late_chunk_names_its_line_in_the_file(shuffled):
    for column, value in (("parent_id", "lost"), ("treatment", "c")):
        broken = shuffled.assign(**{column: [*shuffled[column][:-1], value]})
        with pytest.raises(InputError, match=f'line 181: .*"{value}"'):
            list(read_units_in_chunks(Upload("runs.csv", csv_text(broken, ";").encode()), arms=["a", "b"], rows=10))


VALUES = st.sampled_from(
    ["", "0", "1", "1.0", "-1e40", "1,5", "NA", "q7", "sort", "scan", "=x", "true", "unit_outcome"]
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 8), VALUES), max_size=4))
def test_any_cells_give_sound_trees_or_one_of_our_errors(edits):
    cells = [line.split(",") for line in CLEAN.splitlines()]
    for row, column, value in edits:
        cells[row][column] = value
    try:
        units = read("\n".join(map(";".join, cells)))
    except InputError as error:
        assert str(error).startswith("runs.csv")
    else:
        assert units.tree[units.root].tolist() == list(range(len(units.tree_unit)))
        assert (units.depth >= 1).all()
        assert (units.tree[units.parent] == units.tree)[units.parent >= 0].all()


@pytest.mark.parametrize("header", ["Unit Load", "UNIT_load", "unit-load"])
def test_a_covariate_of_the_whole_unit_may_be_spelled_like_any_header(header):
    assert_same(read(CLEAN.replace("unit_load", header)), read(CLEAN))
    with pytest.raises(InputError, match='two columns are named "unit_load"'):
        read(CLEAN.replace("rows", header).replace(",100,", ",10,"))


def test_a_unit_price_that_varies_within_a_unit_belongs_to_its_components():
    priced = CLEAN.replace("rows", "Unit price")
    assert read(priced).covariates["Unit price"].tolist() == [10, 100, 10, 7]
    alone = read("unit_id,node_id,parent_id,component,Unit price\nq,n,,Scan,4")
    assert Encoding.learn(read(priced)).apply(alone)[0, 0] == 4
    renamed = read(CLEAN.replace("rows", "unit_price"), columns={"price": "unit_price"})
    assert renamed.covariates["price"].tolist() == [10, 100, 10, 7]


def test_a_table_with_a_row_for_each_unit_needs_no_structure(monkeypatch):
    text = "treatment,outcome,x0,x1\n0,1.5,3,4\n1,2.5,5,6\n1,0.5,7,8\n"
    units = read(text)
    assert (units.ids.tolist(), units.tree_size.tolist()) == (["2", "3", "4"], [1, 1, 1])
    arrays = Units.from_arrays(np.arange(3, 9).reshape(3, 2), [False, True, True], np.array([[1.5], [2.5], [0.5]]))
    assert_frame_equal(arrays.to_pandas().drop(columns="unit_id"), units.to_pandas().drop(columns="unit_id"))
    assert Units.from_arrays(pd.DataFrame({"age": [30, 40]}, ["ann", "bo"])).ids.tolist() == ["ann", "bo"]
    with pytest.raises(InputError, match=r"T has the shape \(2,\); it needs 3 values"):
        Units.from_arrays([1, 2, 3], [0, 1])
    monkeypatch.setattr("compcate.io.table_formats._BLOCK_ROWS", 2)
    chunks = read_units_in_chunks(Upload("runs.csv", text.encode()), rows=2)
    assert [chunk.units.ids.tolist() for chunk in chunks] == [["2", "3"], ["4"]]


def test_a_tree_under_other_names_is_not_taken_for_a_flat_table():
    with pytest.raises(InputError, match='"feeds" seems to name rows by their "step"'):
        read("job,step,feeds,treatment,outcome\nj,pack,,0,1\nj,cut,pack,0,2\nk,pack,,1,1\nk,cut,pack,1,2")
