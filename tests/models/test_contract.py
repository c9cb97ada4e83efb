"""What every entry in MODELS promises. The tests share its fits: two full ones, and a few quick ones."""

import copy
import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import compcate
from compcate.errors import InputError
from compcate.io.files import Upload
from compcate.models import MODELS, SHIPPED_MODELS, load_model, make_model, models_for
from compcate.models.contract import PROMISES, Subject, scrambled, world
from compcate.units import Units

FRAME, TEST_FRAME = world(160, 0), world(40, 1)
ARM = np.arange(160) % 2
TRAIN, TEST = Units.from_pandas(FRAME).observe(ARM), Units.from_pandas(TEST_FRAME)
OWN_SETTINGS = {"front-door": {"composition": "hierarchical", "confounded_root": False, "learner": "spline"}}


def assert_close(left, right):
    assert_frame_equal(left, right, atol=1e-4, rtol=1e-4)


def new(name, seed=3):
    return make_model(name, **{"composition": "additive", "random_state": seed} | OWN_SETTINGS.get(name, {}))


@pytest.fixture(scope="module", params=SHIPPED_MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def subject(name):
    return Subject(name, **OWN_SETTINGS.get(name, {}))


@pytest.fixture(scope="module")
def model(subject):
    return subject.model


@pytest.fixture(scope="module")
def result(subject):
    return subject.result


RATES = {"base": 1.0, "fast": 0.5, "slow": 1.5}


def runs(size, seed, arms):
    """A run of a join over two scans for each triple of arms that `arms` gives. The join's time includes theirs."""
    rng, rows = np.random.default_rng(seed), []
    for unit in range(size):
        cost = rng.uniform(1, 9, 3)
        for run, chosen in enumerate(arms(rng)):
            time = cost * [RATES[arm] for arm in chosen] + rng.normal(0, 0.1, 3)
            time[0] = time.sum()
            places = zip(["j", "a", "b"], ["", "j", "j"], ["join", "scan", "scan"], chosen, time, cost, strict=True)
            rows += [(f"u{unit}", run, *place) for place in places]
    columns = ["unit_id", "run_id", "node_id", "parent_id", "component", "treatment", "outcome", "cost"]
    return Units.from_pandas(pd.DataFrame(rows, columns=columns), control="base")


RUNS = runs(150, 0, lambda rng: [[rng.choice(list(RATES))] * 3] * 2 + [rng.choice(list(RATES), 3)])
NEW_RUNS = runs(30, 1, lambda rng: [[arm] * 3 for arm in RATES])
MEASURED = NEW_RUNS.outcomes("hierarchical").set_axis(list(RATES), axis=1)


@pytest.fixture(scope="module")
def of_runs(name):
    """A hierarchy with three arms, and three runs of each unit, of which one mixes the arms."""
    settings = {"composition": "hierarchical", "quick": name != "linear"}
    return new(name).set_params(**settings).fit(RUNS)


def assert_near(found, truth):
    assert np.abs(found - truth).mean() < 0.3 * np.abs(truth).mean()


def test_any_arm_is_compared_with_any_other_in_a_hierarchy(name, of_runs):
    table = of_runs.predict(NEW_RUNS)
    assert table["arm"].tolist() == ["fast", "slow"] * 30
    for arm in ("fast", "slow"):
        own = of_runs.predict(NEW_RUNS, treated=arm)
        assert_close(table[table["arm"] == arm].drop(columns="arm"), own)
        assert_near(own["effect"], MEASURED[arm] - MEASURED["base"])
    assert_near(of_runs.effect(NEW_RUNS, treated="fast", control="slow"), MEASURED["fast"] - MEASURED["slow"])
    assert_close(of_runs.predict(NEW_RUNS.with_arms(["slow", "base", "fast"])), table)
    assert_close(load_model(Upload("model", of_runs.to_bytes())).predict(NEW_RUNS), table)
    assert name != "linear" or (table["lower"] < table["upper"]).all()


def test_the_best_arm_is_found_unless_it_costs_too_much(of_runs):
    assert (of_runs.best_arm(NEW_RUNS, "less")["arm"] == "fast").mean() > 0.9
    assert (of_runs.best_arm(NEW_RUNS, "more", {"slow": 100})["arm"] == "base").mean() > 0.9


def test_runs_are_predicted_as_given(name, of_runs):
    table = of_runs.predict(NEW_RUNS, as_given=True)
    assert table["arm"].tolist() == list(RATES) * 30
    assert_near(table["effect"].to_numpy(), MEASURED.sub(MEASURED["base"], axis=0).to_numpy().ravel())
    mixed = runs(30, 1, lambda rng: [["base", "fast", "slow"]])
    if not of_runs.treats_parts:
        with pytest.raises(InputError, match="treats some parts only"):
            of_runs.predict(mixed, as_given=True)
        return
    table, parts = of_runs.predict(mixed, as_given=True), of_runs.component_effects(mixed, as_given=True)
    assert_near(table["y1"].to_numpy(), mixed.tree_outcomes("hierarchical"))
    np.testing.assert_allclose(parts["effect"][parts["node_id"] == "j"], table["effect"], atol=1e-4)
    by_arm = of_runs.component_effects(NEW_RUNS).query("node_id == 'j'").set_index(["unit_id", "arm"])
    np.testing.assert_allclose(by_arm["effect"], of_runs.effect(NEW_RUNS)[by_arm.index], atol=1e-4)


# The test of a seed, below, asks more of a refit.
@pytest.mark.parametrize("promise", [name for name in PROMISES if "refit" not in name])
def test_the_public_contract_holds(subject, promise):
    PROMISES[promise](subject)


def test_the_models_that_promise_intervals_have_them(name, result):
    promised = MODELS[name].family == "compositional" or name == "causal-forest"
    assert (np.isfinite(result[["lower", "upper"]]) == promised).all(axis=None)


def test_progress_is_frequent(subject, model):
    assert len(subject.fractions) > 3


def test_a_clone_has_the_settings_and_nothing_learned(name, model):
    fresh = clone(model)
    assert fresh.get_params() == model.get_params() == new(name).get_params()
    assert fresh.set_params(random_state=9).random_state == 9
    with pytest.raises(NotFittedError):
        fresh.predict(TEST)


def test_a_seed_gives_the_same_numbers_whatever_the_order_the_history_or_the_other_threads(name, result, of_runs):
    """A model that has seen other data is refitted on scrambled rows and columns, while another seed is fitted."""
    other = Units.from_pandas(world(30, 2).replace({"scan": "sort"}).rename(columns={"disk": "medium"}))
    used = copy.copy(of_runs).set_params(**new(name).get_params())
    states = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
    with ThreadPoolExecutor(1) as pool:
        rival = pool.submit(new(name, seed=4).set_params(quick=True).fit, other)
        assert used.fit(scrambled(TRAIN.to_pandas())) is used
        rival.result()
    assert_frame_equal(used.predict(TEST), result, check_exact=True)
    assert states == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())  # noqa: NPY002


def test_the_hidden_arm_leaves_no_trace_in_what_is_fitted():
    hidden = FRAME["treatment"] != ARM[pd.factorize(FRAME["unit_id"])[0]]
    poisoned = FRAME.assign(outcome=FRAME["outcome"].mask(hidden, 1e9))
    assert_frame_equal(Units.from_pandas(poisoned).observe(ARM).to_pandas(), TRAIN.to_pandas())


def test_a_saved_model_gives_the_same_numbers(model, result, tmp_path):
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    # An array may come back in another memory layout, which changes the last bit of a sum.
    assert_frame_equal(again := loaded.predict(TEST), result, rtol=1e-10, atol=1e-10)
    assert_frame_equal(load_model(Upload("again", loaded.to_bytes())).predict(TEST), again, check_exact=True)


def test_the_file_holds_numbers_and_no_unit_ids(model):
    content = model.to_bytes()
    assert all(array.dtype.kind in "biuf" for array in safetensors.numpy.load(content).values())
    assert b"unit-0-" not in content


def test_a_damaged_file_is_refused(model):
    content = model.to_bytes()
    flipped = content[:-3] + bytes([content[-3] ^ 1]) + content[-2:]
    for damaged in (b"", content[:100], content[:-1], flipped, content.replace(b"composition", b"compositiom")):
        with pytest.raises(InputError, match=r"^model\.bin: is damaged"):
            load_model(Upload("model.bin", damaged))


def test_a_file_in_a_later_format_names_both_versions(model):
    content = model.to_bytes()
    about = json.loads(json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]["compcate"])

    def saved_with(**changes):
        about_text = json.dumps(about | changes)
        return Upload("model", safetensors.numpy.save(safetensors.numpy.load(content), {"compcate": about_text}))

    assert load_model(saved_with(version="9.1")).get_params() == model.get_params()
    with pytest.raises(InputError, match=rf"compcate 9\.1 .* compcate {compcate.__version__}"):
        load_model(saved_with(version="9.1", format=99))


def test_an_exception_from_progress_cancels_the_fit(name):
    class Cancelled(Exception):
        pass

    def cancel(fraction):
        if 0 < fraction < 1:
            raise Cancelled

    cancelled = new(name)
    with pytest.raises(Cancelled):
        cancelled.fit(TRAIN, cancel)
    with pytest.raises(NotFittedError):
        cancelled.predict(TEST)


def test_the_registry_knows_which_models_apply():
    assert models_for(TRAIN) == [name for name in MODELS if name != "front-door"]
    assert set(models_for(TRAIN)) - set(models_for(Units.from_pandas(FRAME.drop(columns="cost")))) == {"planner-cost"}
    unpaired = Units.from_pandas(FRAME[FRAME["treatment"] == 0].assign(other_arm_unknown=1))
    assert set(models_for(TRAIN)) - set(models_for(unpaired)) == {"x-learner", "double-ml", "causal-forest"}
