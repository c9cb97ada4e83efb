"""A visitor's own tables and plans, and the other pages on them."""

import io
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import streamlit

from compcate.analysis.trust.checks import check_in_steps
from compcate.dashboard.views.your_data import checks, tasks
from compcate.io.files import Upload
from compcate.models import load_model
from compcate.models.isolation import Answers
from tests.dashboard.tables import answer, csv, jobs, trained


def mean_effect(visitor):
    return float(visitor.metrics["Mean predicted effect"].split()[0].replace("−", "-"))


@pytest.fixture
def in_this_process(monkeypatch):
    """A process of its own for each model file takes seconds. The test in Chromium has one."""

    def predict(model, units, interval, pulse, among):
        return Answers.of(load_model(model), units, interval, among)

    monkeypatch.setattr(tasks, "predict_apart", predict)


def test_own_data_answers_every_question_and_reaches_no_address_disk_or_other_browser(visit):
    visitor = trained(visit).go("what_if").finish()
    assert not [task for task in visitor.work.wanted if task.public]
    expected = 5 if visitor.controls["whatif-value"].value == "small" else -5
    visitor.set("whatif-value", "big" if expected > 0 else "small").set("whatif-panel", "Treatment")
    table = visitor.set("whatif-treated", False).table("what-if-components")
    changes = [(table[f"{name}_after"] - table[f"{name}_before"]).sum() for name in ("y0", "effect")]
    assert changes == pytest.approx([expected, -2], abs=0.3)
    assert visitor.address == {"domain": "own"}
    for question, words in {
        "Where it comes from": "Contributions add up",
        "Against a covariate": "depend on kind",
        "This very run": "same luck",
        "Best use of a budget": "Treat nothing",
        "Check it": "no simulator",
    }.items():
        assert words in visitor.set("question", question).text

    stranger = visit("units", visitor.address, "b" * 64)
    assert "domain=own" in stranger.text and "job" not in stranger.text + stranger.go("your_data").text


def test_answers_outlast_another_file_another_mapping_and_a_reload(visit):
    visitor = trained(visit)
    visitor.upload("own-table", "later.csv", csv(jobs(units=50))).finish()
    assert "own-train" in visitor.buttons and "domain" not in visitor.view
    visitor.set("own-column-outcome", "heat").finish().set("own-ignore", ["kind"])
    visitor = visitor.set("own-column-outcome", "outcome").reloaded().finish()
    answers = [visitor.controls[f"own-{name}"].value for name in ("column-unit_id", "control", "ignore")]
    assert answers == ["Job", "old", ["kind", "heat"]] and visitor.metrics["Units"] == "50"


def test_the_other_pages_follow_a_column_that_is_left_out(visit):
    visitor = trained(visit)
    assert "kind" in visitor.go("units").finish([": fit", "overlap"]).text
    visitor.go("your_data").set("own-ignore", ["heat", "kind"]).go("units").finish([": fit", "overlap"])
    assert "kind" not in visitor.text
    assert "columns left out: heat, kind" in visitor.table("effects")["made_from"][0]


def test_decisions_come_from_the_chosen_model_and_follow_the_budget(visit, monkeypatch):
    monkeypatch.setattr(checks, "check_in_steps", partial(check_in_steps, quick=True))
    monkeypatch.setattr(checks, "default_models", lambda units: ())
    visitor = trained(visit, jobs(units=90)).set("own-better", "more").set("own-model", "random-forest")
    visitor.set("own-tab", "Can I trust it?").finish()
    assert [status.value.chosen for status in visitor.work.arrived.values() if hasattr(status.value, "chosen")] == [
        "random-forest"
    ]
    visitor.controls["own-budget"].set_value("7")  # and no Enter
    report = visitor.download("report-html").content.decode()
    assert "to 7 of 90 units" in report and "jobs.csv" in report and "heat" in report
    decisions = visitor.table("decisions")
    assert decisions["treat"].sum() == 7 and decisions["made_from"][0].endswith("cost: 0; budget: 7")


def test_a_workbook_with_several_tables_asks_for_its_sheet_and_names_the_others(visit):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        for name, units in (("Jan", 10), ("Feb", 12)):
            jobs(units=units).to_excel(writer, sheet_name=name, index=False)
    visitor = visit("your_data").upload("own-table", "runs.xlsx", book.getvalue()).finish()
    assert '"Jan", "Feb" each hold a table' in visitor.text and not visitor.metrics
    answer(visitor.set("own-sheet", "Feb"))
    assert visitor.metrics["Units"] == "12" and "Not read: Jan" in visitor.text


def test_new_units_under_one_arm_need_no_answers_and_those_without_an_estimate_are_not_counted(visit):
    new = jobs(units=10).assign(treatment="new", component=["<i>"] * 2 + ["never seen"] * 18).drop(columns="outcome")
    visitor = trained(visit).set("own-tab", "New units").upload("own-new", "new.csv", csv(new)).finish()
    assert visitor.metrics["Outcome rises for"] == "100%" and "leave out the 9 units" in visitor.text


def test_a_saved_model_remembers_its_outcome_and_columns(visit, in_this_process):
    visitor = trained(visit).set("own-outcome", "latency").set("own-outcome-unit", "ms")
    model, effect = visitor.download("model-compcate"), visitor.metrics["Mean predicted effect"]
    other = visit("your_data", {"have": "Saved model"}, "b" * 64).upload("own-model-file", model.name, model.content)
    other.upload("own-model-units", "more.csv", csv(jobs())).finish()
    assert other.metrics["Mean predicted effect"] == effect and effect.endswith(" ms")
    assert "on **latency**" in other.text and other.controls["own-saved-ignore"].value == ["heat"]


def test_an_ordinary_table_is_read_once_the_visitor_says_that_it_has_no_trees(visit):
    flat = jobs().iloc[::2][["treatment", "kind", "outcome"]].assign(**{"Unit price": np.arange(60)})
    visitor = visit("your_data").upload("own-table", "flat.csv", csv(flat)).finish()
    assert "or that each row is a whole unit" in visitor.text
    visitor.set("own-flat", True).finish().set("own-control", "old").finish()
    assert visitor.metrics["Units"] == "60" and "Unit price" in visitor.text


def test_three_arms_give_any_pair_and_the_best_arm_under_costs(visit):
    visitor = trained(visit, jobs(("old", "new", "newer"), 90)).set("own-better", "more").finish()
    assert mean_effect(visitor) == pytest.approx(4, abs=0.3)
    assert mean_effect(visitor.set("own-arms-control", "newer").finish()) == pytest.approx(-8, abs=0.3)
    assert set(visitor.table("best-arms")["arm"]) == {"newer"}
    assert set(visitor.set("own-costs-1", 6.0).finish().table("best-arms")["arm"]) == {"new"}

    visitor.go("what_if").finish([": fit"]).set("whatif-panel", "Treatment").set("whatif-arm", "newer")
    assert float(visitor.metrics["Effect"].split()[-1]) == pytest.approx(6, abs=0.3)
    visitor.set("question", "Best use of a budget").set("budget", 2)
    assert visitor.text.count("with newer") == 2
    assert visitor.set("chosen-price-1", 5.0).text.count("** with new") == 2 and "with newer" not in visitor.text
    assert "new" not in str(visitor.address)


def plans(arm, queries):
    """A scan takes cost/10 ms. Treatment puts an index scan, at a tenth of the cost, in its place."""
    lines, rng = [], np.random.default_rng(arm)
    for query in queries:
        cost = (100 + 10 * query) / 10**arm
        time = cost / 10 * rng.uniform(0.95, 1.05)
        node = {"Node Type": ("Seq Scan", "Index Scan")[arm], "Relation Name": "t", "Plan Rows": 5, "Plan Width": 4}
        node |= {"Startup Cost": 0, "Total Cost": cost, "Actual Total Time": time, "Actual Loops": 1}
        plan = [{"Plan": node | {"Actual Rows": 5, "Actual Startup Time": 0}, "Execution Time": time + 0.01}]
        lines.append(json.dumps({"query_id": f"q{query}", "query": f"select {query}", "plan": plan}))
    return Upload(f"{arm}.jsonl", "\n".join(lines).encode())


def test_plans_train_beside_a_table_and_answer_for_a_pasted_pair(visit):
    visitor = trained(visit).set("have", "Many plans")
    before, after = plans(0, range(41)), plans(1, range(40))
    assert "needs plans from both arms" in visitor.upload("plans-control", before.name, before.content).finish().text
    visitor.upload("plans-treated", after.name, after.content).finish().set("own-plans-model", "linear")
    effects = visitor.press("own-train").finish().table("own-effects").set_index("unit_id")
    assert effects.loc["q10", "effect"] == pytest.approx(-18, rel=0.1) and effects.loc["q10", "query"] == "select 10"
    assert np.isnan(effects.loc["q40", "effect"]) and len(visitor.table("unpaired")) == 1
    assert mean_effect(visitor.set("have", "Units table")) == pytest.approx(4, abs=0.3)

    now = "Seq Scan on t  (cost=0.00..300.00 rows=5 width=4)"
    visitor.set("have", "One query").set("own-pair-control", now)
    visitor.set("own-pair-treated", "Index Scan using i on t  (cost=0.00..30.00 rows=5 width=4)").finish()
    times = [float(visitor.metrics[name].removesuffix(" ms")) for name in ("Predicted now", "With the change")]
    assert times == pytest.approx([30, 3], rel=0.1) and "your server" in visitor.text and "too long" not in visitor.text
    visitor.set("own-pair-control", f"{now} (actual time=0.01..0.05 rows=5 loops=1)\nExecution Time: 0.054 ms").finish()
    assert "times too long" in visitor.text


def test_the_page_says_what_was_chosen_for_each_class_and_names_a_line_that_was_set_aside(visit):
    table = jobs(units=150)
    table.loc[40, "outcome"] = 1e7
    text = trained(visit, table).text
    assert "jobs.csv, line 42: the outcome 1e+07 was set aside" in text and "- <i> (" in text


def test_a_file_is_taken_even_if_a_further_gesture_cut_its_callback_short(visit, monkeypatch):
    box = streamlit.file_uploader
    monkeypatch.setattr(streamlit, "file_uploader", lambda *given, on_change, **named: box(*given, **named))
    visitor = visit("your_data").upload("own-table", "jobs.csv", csv(jobs())).finish()
    assert "jobs.csv" in visitor.text and "This is a sample" not in visitor.text
