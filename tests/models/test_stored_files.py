"""Model files that a released version wrote give the answers that they gave then."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from compcate.io.files import Upload
from compcate.models import load_model
from compcate.units import Units

STORED = Path(__file__).parent / "stored" / "format-1"
ANSWERS = pd.read_csv(STORED / "answers.csv.gz").fillna({"note": ""})
NUMBERS = ["y0", "y1", "effect", "lower", "upper"]


def assert_same_answers(model, units, question, interval, expected):
    """A later version may say more, where the file's version gave no number or no note, but never less."""
    result = getattr(model, question)(units, interval)
    result = result.reset_index() if question == "predict" else result
    assert result["unit_id"].tolist() == expected["unit_id"].tolist()
    then, now = expected[NUMBERS].to_numpy(float), result[NUMBERS].to_numpy(float)
    np.testing.assert_allclose(now[~np.isnan(then)], then[~np.isnan(then)], rtol=1e-3, atol=1e-4)
    for old, new in zip(expected["note"], result["note"], strict=True):
        assert new or not old
        assert "No overlap" in new or "No overlap" not in old


@pytest.mark.parametrize("name", ANSWERS["model"].unique())
def test_a_file_in_format_1_gives_the_answers_that_it_gave_and_again_once_saved_anew(name):
    answers = ANSWERS[ANSWERS["model"] == name]
    world = answers["units"].iloc[0]
    units = Units.from_pandas(pd.read_csv(STORED / f"{world}.csv"), control="old" if world == "labelled" else None)
    model = load_model(Upload(name, gzip.decompress((STORED / f"{name}.model.gz").read_bytes())))
    for (question, interval), expected in answers.groupby(["question", "interval"]):
        assert_same_answers(model, units, question, interval, expected)
    assert_same_answers(load_model(Upload(name, model.to_bytes())), units, question, interval, expected)
