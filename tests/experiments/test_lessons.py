"""Each lesson is run, and its claim is checked against its numbers: as they came, and turned the other way."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import r2_score

from compcate.analysis.wording import number
from compcate.experiments.lessons import LESSONS, identifiability

SEED = 1


@cache
def results(name):
    """At the control's last value, and at those that share its fits."""
    lesson = LESSONS[name]
    return lesson.run(lesson.batch(lesson.control.values[-1]), SEED, lambda fraction: None)


def concluded(name, found):
    conclusion = LESSONS[name].conclude(found)
    return conclusion.answer, f"{conclusion.headline} {conclusion.detail}"


@pytest.mark.parametrize("name", LESSONS)
def test_the_answer_to_a_guess_is_one_of_its_choices(name):
    assert concluded(name, results(name)[-1])[0] in LESSONS[name].choices


def test_confounding_inflates_the_plain_comparison_and_thins_overlap():
    (found,) = results("Confounding")
    assert found.naive > 2 * found.truth > 0
    assert abs(found.adjusted - found.truth) < abs(found.naive - found.truth) / 2
    sizes = found.arms.sum(axis=1)
    lonely = sizes[found.arms.min(axis=1) < 0.05 * sizes].sum() / sizes.sum()
    answer, words = concluded("Confounding", found)
    assert answer == "Too high" and lonely > 0.2
    assert all(f"**{text}**" in words for text in (number(found.naive), number(found.truth), f"{lonely:.0%}"))

    answer, words = concluded("Confounding", replace(found, bias=0, naive=-1, arms=found.arms * 0 + 100))
    assert answer == "Too low" and "by chance" in words and "Every length" in words


def test_units_with_one_flat_row_get_one_unitary_answer():
    first, *_, last = results("Flattening")
    assert first.x != last.x and first.flat == pytest.approx(last.flat)
    effects = last.effects
    # A Bump gives 0.3 x under control and 3 exp(-(x - 1)²) under treatment, and passes on 1 or 0.9 of its input.
    assert effects["truth"].iloc[0] == pytest.approx(1.9 * 3 - 2 * 0.3)
    assert np.ptp(effects["x-learner"]) < 1e-9 and np.ptp(effects["truth"]) > 3
    assert (effects["compositional"] - effects["truth"]).abs().max() < 0.6
    answer, words = concluded("Flattening", last)
    assert answer == "Only the compositional model" and "unitary answer stays" in words
    assert concluded("Flattening", replace(last, effects=effects.assign(compositional=1.0)))[0] == "Neither"


def test_only_the_compositional_model_carries_over_to_long_chains():
    short, *_, long = results("Depth")
    assert concluded("Depth", short)[0] == "Both"
    parts, whole = (r2_score(long.effects["truth"], long.effects[model]) for model in ("compositional", "x-learner"))
    answer, words = concluded("Depth", long)
    assert parts > 0.9 and whole < 0.5 and answer == "Only the compositional model"
    assert f"**{parts:.2f}** for the compositional" in words

    swapped = long.effects.assign(**{"compositional": 0.0, "x-learner": long.effects["truth"]})
    assert "Only the unitary model predicts well" in concluded("Depth", replace(long, effects=swapped))[1]


def test_enough_totals_reveal_the_parts():
    (found,) = results("Totals")
    line = found.parts[found.parts["component"] == "Line"]
    assert line["truth"].to_numpy() == pytest.approx(line["x"].to_numpy() - 0.5)
    r2 = r2_score(found.parts["truth"], found.parts["effect"])
    answer, words = concluded("Totals", found)
    assert r2 > 0.9 and answer == "Nearly everything" and f"**{r2:.2f}**" in words
    assert concluded("Totals", replace(found, parts=found.parts.assign(effect=0.0)))[0] == "Little or nothing"


def test_on_matrices_a_unitary_model_does_well_too():
    (found,) = results("Matrices")
    effects = found.effects
    parts, whole = (r2_score(effects["truth"], effects[model]) for model in ("compositional", "network"))
    answer, words = concluded("Matrices", found)
    assert min(parts, whole) > 0.6
    assert answer == ("About level" if abs(parts - whole) < 0.1 else "Ahead" if parts > whole else "Behind")
    assert f"**{whole:.2f}** for the unitary" in words and f"{found.value:,}" in LESSONS["Matrices"].guess
    assert concluded("Matrices", replace(found, effects=effects.assign(compositional=0.0)))[0] == "Behind"
    useless = replace(found, effects=effects.assign(compositional=1e3, network=1e6))
    assert concluded("Matrices", useless)[1].startswith("Neither")
    answer, words = concluded("Matrices", replace(found, effects=effects.assign(network=np.nan)))
    assert not answer and "unitary model gave no estimate" in words and "nan" not in words


def test_only_the_front_door_survives_a_hidden_cause():
    (found,) = results("Front door")
    errors = {each.method: each.average / each.truth - 1 for each in found.estimates}
    assert min(errors["x-learner"], errors["compositional"]) > 1
    assert max(abs(errors["front-door"]), abs(errors["em4ci"])) < 0.2
    answer, words = concluded("Front door", found)
    assert answer == "Only the two that use the front door" and f"**{errors['x-learner']:.0%}**" in words

    unlucky = [replace(each, average=0.0) if each.method == "em4ci" else each for each in found.estimates]
    answer, words = concluded("Front door", replace(found, estimates=unlucky))
    assert answer not in LESSONS["Front door"].choices
    assert "Only the front-door model is right" in words and "EM4CI is too low, by **100%**" in words


def test_more_shops_settle_only_the_identifiable_question():
    first, *_, last = results("Identifiability")
    assert last.truth == pytest.approx((0.75 - 0.25) * (0.65 - 0.3))
    seen, unseen = last.now(identifiability.WITH), last.now(identifiability.WITHOUT)
    assert seen["identifiable"] and not unseen["identifiable"]
    assert [seen["lower"], seen["upper"]] == pytest.approx([last.truth] * 2, abs=0.01)
    met_with_advert = 0.5 * 0.2 * (0.25 * 0.1 + 0.75 * 0.45) + 0.5 * 0.8 * (0.25 * 0.5 + 0.75 * 0.85)
    met_without = 0.5 * 0.8 * (0.75 * 0.1 + 0.25 * 0.45) + 0.5 * 0.2 * (0.75 * 0.5 + 0.25 * 0.85)
    manski = met_with_advert - met_without + np.array([-0.5, 0.5])
    assert [unseen["lower"], unseen["upper"]] == pytest.approx(manski, abs=0.01)
    assert [min(unseen["restarts"]), max(unseen["restarts"])] == pytest.approx(manski, abs=0.03)
    answer, words = concluded("Identifiability", last)
    assert answer == "Only if busy days are recorded" and f"{100 * unseen['upper']:+.1f}" in words
    assert concluded("Identifiability", first)[0] == "In neither case"


def test_too_few_states_harm_more_than_too_many():
    found = results("k_hyp")[-1]
    error = {point.k_hyp: point.mad for point in found.points}
    answer, words = concluded("k_hyp", found)
    assert error[1] > 3 * error[16] and error[16] < 1.5 * error[4] and answer == "Too few"
    assert found.chosen == 4 and f"choose **4**, where it is off by **{error[4]:.3f}**" in words
    overfitted = replace(found, points=[*found.points[:-1], replace(found.points[-1], mad=0.5)])
    assert concluded("k_hyp", overfitted)[1].startswith("16 states do worse")


def test_choosing_one_by_one_loses_where_mixed_trials_give_advice_that_holds():
    (found,) = results("Sharing")
    alone, together = found.gains.to_dict("records")
    assert alone["real"] < 0 < alone["promised"]
    assert 0.9 * found.best < together["real"] <= found.best + 1e-9
    assert together["promised"] == pytest.approx(together["real"], rel=0.2)
    answer, words = concluded("Sharing", found)
    assert answer == "Nearly the best gain" and f"gives **{number(together['real'], signed=True)}**" in words
    refused = replace(found, mixed_trials=0, gains=found.gains.mul([1, np.nan], axis=0))
    assert "gives no advice" in concluded("Sharing", refused)[1]
