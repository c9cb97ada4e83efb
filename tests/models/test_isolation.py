"""A visitor's model file is used in a process of its own, which is all that a bad one can end."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compcate.errors import InputError, LimitError
from compcate.io.files import Upload
from compcate.models import load_model, make_model
from compcate.models.isolation import predict_apart
from compcate.units import Units

X = np.random.default_rng(0).uniform(size=60)
ROWS = {"unit_id": range(60), "node_id": "n", "parent_id": "", "component": "c", "x": X}
UNITS = Units.from_pandas(pd.DataFrame(ROWS | {"treatment": ["a", "b"] * 30, "outcome": X + [0, 1] * 30}), control="a")


@pytest.fixture(scope="module")
def model():
    return make_model("linear", composition="additive").fit(UNITS)


def test_a_sound_file_gives_what_the_model_gives_here(model):
    answers = predict_apart(Upload("m", model.to_bytes()), UNITS)
    assert (answers.composition, answers.arm_labels) == ("additive", ("a", "b"))
    pd.testing.assert_frame_equal(answers.predictions, model.predict(UNITS))
    pd.testing.assert_frame_equal(answers.components, model.component_effects(UNITS))


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(InputError, match=r"^m\.pkl: is damaged, or is not a compcate model"):
        predict_apart(Upload("m.pkl", pickle.dumps(Touch())), UNITS)
    assert not (tmp_path / "ran").exists()


def test_a_file_with_a_right_checksum_and_wrong_content_gets_an_error(model):
    broken = load_model(Upload("m", model.to_bytes()))
    arms = broken.overlap_.model.arms
    arms[0] = replace(arms[0], boosters=[text[: len(text) // 3] for text in arms[0].boosters])
    with pytest.raises(InputError, match=r"^m: is damaged"):
        predict_apart(Upload("m", broken.to_bytes()), UNITS)


def test_a_process_that_takes_too_long_is_ended(model):
    with pytest.raises(LimitError, match="no answer within the limit of 0 seconds"):
        predict_apart(Upload("m", model.to_bytes()), UNITS, seconds=0)
