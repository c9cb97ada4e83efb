"""The model file's schema: it is the documented one, and does not follow the names in the code."""

import inspect
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from compcate import InputError, Units, load_model, make_model
from compcate.io.files import Upload
from compcate.models import MODELS, storage
from compcate.models.storage import About, file, objects
from compcate.models.storage.record import Record
from compcate.models.storage.schema import KINDS
from compcate.models.storage.schema.kind import kind

PAGE = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text("utf-8")
OF_ESTIMATORS = {"composition", "quick", "random_state", "arms", "overlap", "coverage", "about"}
OF_UNITARY = {"features", "support", "never_negative"}
ROWS = {"unit_id": range(20), "node_id": "n", "parent_id": "", "component": "c", "treatment": [0, 1] * 10}
UNITS = Units.from_pandas(pd.DataFrame(ROWS | {"cost": range(1, 21), "outcome": np.arange(20) % 7}))


def test_the_schema_is_the_documented_one():
    tables = "".join(re.findall(r"^\| Kind \|.*?\n\n", PAGE, re.MULTILINE | re.DOTALL))
    rows = re.findall(r"^\| `(.+?)` \|(.*?)\|", tables, re.MULTILINE)
    documented = {name: set(re.findall("`(.+?)`", keys)) for name, keys in rows}
    for name, each in KINDS.items():
        if "random_state" in each.attributes and name in documented:
            documented[name] |= OF_ESTIMATORS | (OF_UNITARY if ".unitary." in each.home else set())
    assert documented == {name: set(each.attributes) for name, each in KINDS.items()}
    assert f"| `format` | {storage.FORMAT} |" in PAGE


def test_every_kind_leads_to_a_class_that_takes_its_keys_and_every_model_has_a_kind():
    for each in KINDS.values():
        given = {name for name in each.attributes.values() if not name.endswith("_")}
        assert given <= set(inspect.signature(each.made_by).parameters), each.home
    assert {entry.estimator for entry in MODELS.values()} <= {each.made_by for each in KINDS.values()}


@dataclass
class Renamed:
    title: str
    measure: str
    columns: dict
    ignore: list
    better: str


def test_a_file_opens_after_its_class_and_its_fields_were_renamed(monkeypatch):
    content = storage.pack(About("time", "ms"))
    monkeypatch.setattr("compcate.models.storage.about.Renamed", Renamed, raising=False)
    moved = kind("models.storage.about:Renamed", "columns ignore better", outcome="title", unit="measure")
    monkeypatch.setitem(KINDS, "about", moved)
    assert storage.unpack(content, "file") == Renamed("time", "ms", {}, [], "")


def test_an_attribute_without_a_key_is_not_lost_in_silence():
    model = make_model("planner-cost").fit(UNITS)
    model.offset_ = 1.0
    with pytest.raises(TypeError, match="offset_"):
        model.to_bytes()


def test_the_users_description_travels_with_the_model():
    model = make_model("planner-cost").fit(UNITS)
    assert load_model(Upload("model", model.to_bytes())).about_ == About()
    model.about_ = About("Wartezeit", "µs", {"unit_id": "query"}, ["remark"], "less")
    assert load_model(Upload("model", model.to_bytes())).about_ == model.about_
    with pytest.raises(InputError, match="must be text"):
        replace(model.about_, unit=3)


def test_the_state_is_strict_json_and_keeps_infinities():
    content = storage.pack([-np.inf, {"a": np.nan}])
    state = json.loads(file.read(content, "file")[1]["state"], parse_constant=pytest.fail)
    assert state == [{"number": "-inf"}, {"items": [["a", {"number": "nan"}]]}]
    np.testing.assert_equal(storage.unpack(content, "file"), [-np.inf, {"a": np.nan}])


@pytest.mark.parametrize(
    "plain",
    [Record("os.system"), Record("about", outcome=""), objects.describe(About()), [1, 2]],
    ids=["unknown kind", "missing keys", "not an estimator", "not a record"],
)
def test_a_sound_container_that_holds_no_model_is_refused(plain):
    with pytest.raises(InputError, match=r"^m: is damaged, or is not a compcate model"):
        load_model(Upload("m", file.write(plain)))
