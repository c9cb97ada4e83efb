"""The front-door model, on a system of this file's own whose effects have a closed form."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.base import clone

import compcate
from compcate import FrontDoorModel, InputError, Units
from compcate.em4ci import NotIdentifiableError


def table(size, seed, *, hidden=2.0, direct=0.0, noise=1.0):
    """A mixer at the root takes one or two pumps, and perhaps another mixer. Treatment adds x to each pump.

    Treatment follows the hidden cause and the pumps' x. The hidden cause shifts and scales the root alone.
    """
    rng, rows, effects = np.random.default_rng(seed), [], {}
    for unit in range(size):
        x, cause = rng.uniform(0, 2, rng.integers(1, 3)), rng.choice([-1, 1])
        arm = int(rng.random() < expit(2 * (x.sum() - 1.5) + hidden * cause))
        inputs = [("pump", value, 2 * value + arm * value + noise * rng.normal()) for value in x]
        inputs += [("mixer", 1.0, 3 + noise * rng.normal())] * (rng.random() < 0.3)
        total, gain = sum(outcome for *_, outcome in inputs), rng.uniform(1, 2)
        outcome = (gain + 0.1 * hidden * cause) * total + hidden * cause + direct * arm + 0.3 * rng.normal()
        rows.append((f"u{unit}", "top", "", "mixer", arm, gain, outcome))
        rows += [(f"u{unit}", f"in{i}", "top", name, arm, value, y) for i, (name, value, y) in enumerate(inputs)]
        effects[f"u{unit}"] = gain * x.sum() + direct
    columns = ["unit_id", "node_id", "parent_id", "component", "treatment", "x", "outcome"]
    return pd.DataFrame(rows, columns=columns), pd.Series(effects)


def units_of(size, seed, **system):
    return Units.from_pandas(table(size, seed, **system)[0])


TRAIN, TEST, TRUTH = units_of(4000, 0), units_of(300, 1), table(300, 1)[1]
SMALL = units_of(200, 2)


def quick(*reaches, **settings):
    return FrontDoorModel(list(reaches), learner="spline", quick=True, **settings)


@pytest.fixture(scope="module")
def model():
    return FrontDoorModel(["pump"], learner="spline").fit(TRAIN)


def test_it_recovers_effects_under_hidden_and_recorded_confounding_where_composition_alone_fails(model):
    alone = compcate.CompositionalModel(learner="spline", quick=True).fit(TRAIN)
    error = model.effect(TEST) - TRUTH
    assert (alone.effect(TEST) - TRUTH).mean() > 0.5 * TRUTH.mean()
    assert abs(error.mean()) < 0.06 * TRUTH.mean()
    assert (error**2).mean() < 0.05 * TRUTH.var()


def test_intervals_hold_most_true_effects_and_a_single_runs_are_wider(model):
    mean, run = model.effect_interval(TEST), model.effect_interval(TEST, "run")
    assert TRUTH.between(mean["lower"], mean["upper"]).mean() > 0.6
    assert (run["upper"] - run["lower"] > 2 * (mean["upper"] - mean["lower"])).all()


def test_a_confounded_root_that_treatment_reaches_is_refused():
    with pytest.raises(NotIdentifiableError, match="hidden causes join"):
        quick("pump", "mixer").fit(SMALL)


def test_an_unconfounded_root_keeps_its_direct_effect():
    model = quick("pump", "mixer", confounded_root=False).fit(units_of(1000, 0, hidden=0, direct=5, noise=0.3))
    assert model.effect(TEST).mean() == pytest.approx(TRUTH.mean() + 5, rel=0.05)


def test_by_name_it_takes_three_arms_and_assumes_that_treatment_reaches_all_but_the_root():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=1500)
    arm = np.digitize(cause + rng.normal(size=1500), [-0.6, 0.6])
    pump = np.array([0, 1, -1])[arm] + rng.normal(size=1500)
    rows = {"unit_id": range(1500), "treatment": np.array(["a", "b", "c"])[arm]}
    top = pd.DataFrame(
        rows | {"node_id": "top", "parent_id": "", "component": "mixer", "outcome": 2 * pump + 3 * cause}
    )
    below = pd.DataFrame(rows | {"node_id": "in", "parent_id": "top", "component": "pump", "outcome": pump})
    units = Units.from_pandas(pd.concat([top, below]), control="a")
    model = compcate.make_model("front-door", learner="linear", quick=True).fit(units)
    assert model.effect(units.take(slice(1))).tolist() == pytest.approx([2, -2], abs=0.4)
    with pytest.raises(InputError, match="needs hierarchical units"):
        compcate.make_model("front-door", composition="additive").fit(units)


def new_unit(*rows):
    return Units.from_pandas(pd.DataFrame(rows, columns=["node_id", "parent_id", "component", "x"]).assign(unit_id="a"))


def test_a_unit_without_a_reached_class_has_no_effect(model):
    assert model.effect(new_unit(("top", "", "mixer", 1.5), ("in", "top", "mixer", 1.0))).item() == 0


def test_a_new_unit_whose_root_is_reached_gets_a_note_and_no_number(model):
    answer = model.predict(new_unit(("top", "", "pump", 1.0))).iloc[0]
    assert np.isnan(answer["effect"]) and "not identifiable" in answer["note"]


def test_inputs_that_only_one_arm_ever_had_are_flagged():
    frame, _ = table(300, 0)
    frame.loc[frame["component"] == "pump", "outcome"] += 100 * frame["treatment"]
    assert quick("pump").fit(Units.from_pandas(frame)).predict(TEST)["note"].str.startswith("Extrapolated").all()


@pytest.mark.parametrize(("node", "refused"), [("top", True), ("in0", False)])
def test_treatment_that_changes_a_components_covariates_reaches_it(node, refused):
    frame, _ = table(200, 0)
    other = frame.assign(treatment=1 - frame["treatment"], outcome=np.nan)
    both = pd.concat([frame, other], ignore_index=True)
    both.loc[(both["node_id"] == node) & (both["treatment"] == 1), "x"] += 0.1
    if refused:
        with pytest.raises(NotIdentifiableError):
            quick().fit(Units.from_pandas(both))
    else:
        assert (quick().fit(Units.from_pandas(both)).effect(Units.from_pandas(both)) != 0).all()


def test_a_saved_model_and_a_clone_on_shuffled_rows_give_the_same_answers(tmp_path):
    model = quick("pump").fit(SMALL)
    model.save(tmp_path / "model")
    loaded = compcate.load_model(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert_frame_equal(loaded.predict(TEST), model.predict(TEST))
    shuffled = Units.from_pandas(SMALL.to_pandas().sample(frac=1, random_state=0))
    assert_frame_equal(clone(model).fit(shuffled).predict(TEST), model.predict(TEST), atol=1e-6)


def test_bad_input_is_named(model):
    with pytest.raises(InputError, match=r'"pomp".*"mixer", "pump"'):
        quick("pomp").fit(SMALL)
    with pytest.raises(InputError, match="outcomes of the components below the root"):
        quick("pump").fit(SMALL.with_totals_only("hierarchical"))
    with pytest.raises(InputError, match="4 measured units in each arm"):
        quick("pump").fit(SMALL.take(slice(6)))
    with pytest.raises(InputError, match='no column "x"'):
        model.predict(Units.from_pandas(TEST.to_pandas().drop(columns="x")))
