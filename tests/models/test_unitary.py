import numpy as np
import pandas as pd
import pytest
import torch

from compcate.errors import InputError
from compcate.io.files import Upload
from compcate.models import MODELS, load_model, make_model
from compcate.models.unitary import econml_learners
from compcate.models.unitary.perceptron import loss_gradient
from compcate.units import Units


def chains(size, arm, outcome, depth=None, **covariates):
    """Chains of one class, with only the unit's outcome."""
    frame = pd.DataFrame({"unit_id": range(size), "treatment": arm, "unit_outcome": outcome, **covariates})
    frame = frame.loc[frame.index.repeat(1 if depth is None else depth)].assign(component="step")
    node = frame.groupby("unit_id").cumcount().to_numpy()
    return frame.assign(node_id=node, parent_id=np.where(node, node - 1, np.nan))


@pytest.mark.parametrize("arms", [2, 3])
@pytest.mark.parametrize("name", ["x-learner", "double-ml", "causal-forest"])
def test_the_kept_arrays_answer_as_econml_does(name, arms, monkeypatch):
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=120), rng.integers(arms, size=120)
    units = Units.from_pandas(chains(120, arm, x + arm * x + rng.normal(size=120), x=x), control="0")
    new = Units.from_pandas(chains(30, 0, np.nan, x=rng.normal(size=30)))
    model, learners, last = make_model(name, quick=True), [], arms - 1
    train = type(model)._train
    monkeypatch.setattr(type(model), "_train", lambda *arguments: learners.extend(train(*arguments)))
    result, flat = model.fit(units).predict(new, treated=last), model.features_.trees(new).astype(float)
    expected = learners[-1].effect(flat, T1=1 if name == "double-ml" else last)
    np.testing.assert_allclose(result["effect"], expected, atol=1e-9)
    if name == "causal-forest":
        interval = learners[0].effect_interval(flat, T1=last, alpha=0.1)
        np.testing.assert_allclose(result[["lower", "upper"]].T, interval, atol=1e-6)
        assert model.predict(new, "run")["lower"].isna().all()
    else:
        assert result["lower"].isna().all()


@pytest.mark.parametrize("name", [name for name, entry in MODELS.items() if entry.family == "unitary"])
def test_any_of_three_arms_is_compared_with_any_other_also_once_saved(name):
    rng, rates = np.random.default_rng(0), np.array([2.0, 1.0, 4.0])
    cost, arm = rng.uniform(1, 3, 300), rng.integers(3, size=300)
    units = Units.from_pandas(
        chains(300, np.array(["old", "b", "c"])[arm], cost * rates[arm], cost=cost), control="old"
    )
    model = load_model(Upload("model", make_model(name, quick=True).fit(units).to_bytes()))
    result = model.predict(units, control="b", treated="c")
    assert np.abs(result[["y0", "y1"]].to_numpy() - cost[:, None] * rates[1:]).mean() < 0.4
    assert model.effect(units, treated="b").mean() == pytest.approx(-cost.mean(), rel=0.1)


def test_repeated_runs_count_as_one_and_runs_that_treat_some_parts_as_none():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=60), np.arange(60) % 2
    once = chains(60, arm, np.round(x + arm + rng.normal(size=60)), 2, x=x)
    runs = [once.assign(run_id=f"r{off}", unit_outcome=once["unit_outcome"] + off) for off in (-1, 0, 1)]
    mixed = once.assign(run_id="part", treatment=once["node_id"], unit_outcome=1e6)
    plain, repeated = (Units.from_pandas(frame) for frame in (once, pd.concat([*runs, mixed])))
    first, second = (make_model("causal-forest", quick=True).fit(units).predict(plain) for units in (plain, repeated))
    pd.testing.assert_frame_equal(first, second)


def test_a_covariate_that_was_sometimes_blank_is_still_needed():
    frame = chains(20, np.arange(20) % 2, 1.0, x=[np.nan, *range(19)])
    model = make_model("random-forest", quick=True).fit(Units.from_pandas(frame))
    with pytest.raises(InputError, match='no column "x"'):
        model.predict(Units.from_pandas(frame.rename(columns={"x": "size"})))


def test_econml_cannot_tell_the_arm_from_the_tree_that_was_measured(monkeypatch):
    """Treatment always adds a step and is given by a coin, so every unit must look the same."""
    arm, frames = np.arange(60) % 2, []
    for tree in (0, 1):
        frames.append(chains(60, tree, np.where(arm == tree, 5.0 + tree, np.nan), depth=1 + tree))
    lone = chains(10, 1, 6.0, depth=2, other_arm_unknown=1).assign(unit_id=lambda frame: frame["unit_id"] + 100)
    seen = []
    monkeypatch.setattr(econml_learners.XLearnerModel, "_train", lambda _, data, *rest: seen.append(data))
    make_model("x-learner").fit(Units.from_pandas(pd.concat([*frames, lone])))
    assert len(seen[0].x) == 60
    assert len(np.unique(seen[0].x, axis=0)) == 1


def test_units_treated_by_depth_alone_are_flagged():
    depth = np.tile([1, 2, 2, 3], 50)
    arm = np.tile([0, 0, 1, 1], 50)
    model = make_model("random-forest").fit(Units.from_pandas(chains(200, arm, depth + arm, depth)))
    notes = model.predict(Units.from_pandas(chains(3, 0, np.nan, [1, 2, 3])))["note"].tolist()
    assert notes[0].startswith("No overlap") and notes[0].endswith("treatment 1.")
    assert notes[1] == ""
    assert notes[2].startswith("No overlap") and notes[2].endswith("treatment 0.")


def test_a_class_measured_in_one_arm_only_is_noted():
    frame = chains(40, np.arange(40) % 2, 1.0)
    frame.loc[0, "component"] = "rare"
    units = Units.from_pandas(frame)
    notes = make_model("random-forest").fit(units).predict(units)["note"]
    assert notes.iloc[0] == 'Borrowed from other classes: "rare" was never measured under treatment 1.'
    assert (notes.iloc[1:] == "").all()


def test_a_time_out_counts_at_its_bound():
    arm, slow = np.arange(80) % 2, np.arange(80) < 40
    cut = slow & (arm == 0)
    frame = chains(
        80, arm, np.where(cut, np.nan, 1.0), slow=1.0 * slow, unit_outcome_at_least=np.where(cut, 30, np.nan)
    )
    units = Units.from_pandas(frame)
    np.testing.assert_allclose(make_model("random-forest").fit(units).effect(units), -29.0 * slow)


def test_a_network_learns_across_six_powers_of_ten():
    rng = np.random.default_rng(0)
    rows, arm = 10 ** rng.uniform(0, 6, 300), rng.integers(2, size=300)
    model = make_model("tnet").fit(Units.from_pandas(chains(300, arm, rows / (1 + arm), rows=rows)))
    result = model.predict(Units.from_pandas(chains(3, 0, np.nan, rows=[1e4, 1e5, 1e20])))
    np.testing.assert_allclose(result["effect"][:2], [-5e3, -5e4], rtol=0.3)
    assert result["y0"].iloc[2] <= rows.max() * 1.001


@pytest.mark.parametrize("log_link", [False, True])
def test_a_networks_gradient_is_the_one_that_torch_derives(log_link):
    rng = np.random.default_rng(0)
    shapes = [(3, 4), (1, 4), (4, 4), (1, 4), (4, 1), (1, 1), (3, 1)]
    weights, x, y = [rng.normal(size=(2, *each)) for each in shapes], rng.normal(size=(2, 9, 3)), rng.random((2, 9))
    tracked = w1, b1, w2, b2, w3, b3, skip = [torch.tensor(weight, requires_grad=True) for weight in weights]
    inputs, target, elu = torch.tensor(x), torch.tensor(y), torch.nn.functional.elu
    output = (elu(elu(inputs @ w1 + b1) @ w2 + b2) @ w3 + b3 + inputs @ skip)[..., 0]
    poisson = output.exp() - target * output + 0.01 * (output - (target + 0.003).log()) ** 2
    derived = torch.autograd.grad((poisson if log_link else (output - target) ** 2).mean(dim=1).sum(), tracked)
    written = np.concatenate(loss_gradient(weights, x, y, log_link), axis=None)
    assert written == pytest.approx(torch.cat([each.ravel() for each in derived]).numpy())


def test_planner_cost_is_the_summed_cost_at_each_arms_rate():
    arm, cost = np.arange(20) % 2, np.arange(1.0, 21)
    outcome = 2 * cost * np.where(arm, 0.5, 3.0)
    cost[0] = 1e12
    model = make_model("planner-cost").fit(Units.from_pandas(chains(20, arm, outcome, 2, cost=cost)))
    result = model.predict(Units.from_pandas(chains(2, 0, np.nan, 3, cost=[10.0, np.nan])))
    assert result[["y0", "y1"]].iloc[0].tolist() == [90, 15]
    assert result["note"].iloc[1].startswith("Missing")


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [("planner-cost", 20, 'needs the covariate "cost"'), ("double-ml", 9, "treatment 1 has 4")],
)
def test_units_that_a_model_cannot_use_are_refused(name, size, cause):
    with pytest.raises(InputError, match=cause):
        make_model(name).fit(Units.from_pandas(chains(size, np.arange(size) % 2, 1.0)))


@pytest.mark.parametrize("name", ["x-learner", "double-ml", "causal-forest", "network"])
def test_ten_units_with_one_outcome_have_no_effect(name):
    units = Units.from_pandas(chains(10, np.arange(10) % 2, 4.0))
    np.testing.assert_allclose(make_model(name, quick=name != "network").fit(units).effect(units), 0, atol=0.01)
