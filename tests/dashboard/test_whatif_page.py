"""The What if page on a visitor's own data, which has no simulator and no truth."""

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from compcate import CompositionalModel, Units
from compcate.analysis.metrics import score_effects
from compcate.dashboard.runtime.fits import Fit
from compcate.dashboard.views.scenario.current import Current
from compcate.domains.base import Sample
from compcate.domains.recorded import RecordedDomain
from compcate.experiments import Scenario


def script(current):
    import streamlit as st

    from compcate.dashboard.views.what_if import answer as whatif_view
    from compcate.dashboard.views.what_if import bench as whatif_state
    from compcate.dashboard.views.what_if import editor as whatif_editor
    from compcate.dashboard.views.what_if import questions as whatif_questions

    bench = whatif_state.open_bench(current, current.study.test.ids[0])
    bench.rivals = {}
    st.session_state["question"] = st.session_state.get("open", "Where it comes from")
    for draw in (whatif_view.headline, whatif_view.trees, whatif_editor.editor, whatif_editor.history):
        draw(bench)
    whatif_questions.questions(bench)


@pytest.fixture(scope="module")
def current():
    """Treatment adds 2 to each of two parts, and the kind "big" adds 5."""
    rng = np.random.default_rng(0)
    arm, big = np.repeat(rng.integers(2, size=120), 2), rng.integers(2, size=240)
    table = {"unit_id": np.repeat(np.arange(120), 2), "node_id": ["a", "**b**"] * 120, "parent_id": ["", "a"] * 120}
    table |= {"component": "<i>", "treatment": arm, "kind": np.where(big, "big", "small")}
    units = Units.from_pandas(pd.DataFrame(table | {"outcome": 1 + 5 * big + 2 * arm + rng.normal(0, 0.01, 240)}))
    about = {"label": "Mine", "description": "", "outcome": "time", "outcome_unit": "s", "arms": ("old", "new")}
    about |= {"composition": "additive", "better": "less", "truth": "unknown", "bias_covariate": ""}
    scenario = Scenario(RecordedDomain(load=lambda: Sample(units, units), **about))
    study = scenario.study()
    model = CompositionalModel("additive", quick=True).fit(study.train)
    predictions = model.predict(study.test)
    scores = score_effects(predictions, study.truth.units["effect"])
    return Current(scenario, study, Fit("compositional", True, predictions, None, scores, 0.0, model.to_bytes()))


def test_own_data_answers_every_question_and_stays_out_of_the_url(current):
    app = AppTest.from_function(script, args=(current,), default_timeout=60).run()
    level = app.selectbox("whatif-level")
    expected = 5 if level.value == "small" else -5
    level.select("big" if expected > 0 else "small").run()
    app.toggle("whatif-treated").set_value(False).run()
    answer = app.session_state["whatif-bench"].what_if.answer().unit
    assert answer["change"].tolist() == pytest.approx([expected, expected - 2, -2], abs=0.05)
    assert not {"edit", "node"} & set(app.query_params)

    for question, words in {
        "Where it comes from": "Contributions add up",
        "Against a covariate": "depend on kind",
        "This very run": "keeps its luck",
        "Best use of a budget": "Treat nothing",
        "Check it": "no simulator",
    }.items():
        app.session_state["open"] = question
        app.run()
        assert not app.exception
        assert any(words in each.value for each in (*app.markdown, *app.caption, *app.subheader))
