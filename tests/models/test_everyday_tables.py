"""Tables as people have them: dates, many levels, renamed columns, and columns that contradict the analysis."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compcate.errors import InputError
from compcate.io.files import Upload
from compcate.models import load_model, make_model
from compcate.models.contradictions import check_composition, check_not_copied
from compcate.units import ADDITIVE, HIERARCHICAL, Units
from compcate.units.covariates import Encoding

RNG = np.random.default_rng


def flat(**columns):
    frame = pd.DataFrame(columns)
    return Units.from_pandas(frame.assign(unit_id=frame.index, node_id="n", parent_id="", component="c"))


def fitted(units, name="linear"):
    """As it comes back from its file."""
    model = make_model(name, composition="additive", quick=True).fit(units, overlap=False)
    return load_model(Upload("model", model.to_bytes()))


def encoded(train, new=None):
    return Encoding.learn(flat(day=train)).apply(flat(day=new or train))[:, 0]


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y-%m-%d %H:%M:%S",
            "%Y-%m-%dT%H:%M:%S.%fZ",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y %H:%M",
        ),
        *("%m/%d/%Y %I:%M %p", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a, %d %b %Y %H:%M:%S GMT", "%c"),
    ],
)
def test_a_date_is_its_days_since_the_first_however_it_is_written(form):
    days = np.array([0, 1, 20, 45, 400])
    cells = (pd.Timestamp("2026-01-02") + pd.to_timedelta(days, "D")).strftime(form).tolist()
    np.testing.assert_allclose(encoded([*cells, "", "NA"]), [*days, np.nan, np.nan])
    np.testing.assert_allclose(encoded(cells, cells[1:2]), [1])


def test_a_spreadsheets_number_for_a_date_is_refused():
    with pytest.raises(InputError, match="held dates in training"):
        encoded(["2026-04-13", "2026-04-25"], [46125.0])


def test_an_encoding_that_was_stored_with_roles_as_a_covariate_still_reads_them():
    units = flat(input_role=["inner", "outer", ""], run_id=[7, 8, 9])
    assert Encoding(["run_id"], {"input_role": ["outer"]}).apply(units).tolist() == [[7, 0], [8, 1], [9, 0]]


def test_times_and_zones_count_and_versions_are_no_dates():
    np.testing.assert_allclose(encoded(["2026-01-01T00:00+00:00", "2026-01-01 07:00+01:00"]), [0, 0.25])
    for cells in (["1.2.10", "1.3.11"], ["10.0.0.1", "10.0.0.2"], ["May", "June"], ["45-67-89", "55-66-77"]):
        assert not Encoding.learn(flat(day=cells)).dates


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/01/2026", "01/02/2026"], "whether the day or the month comes first"),
        (["13/01/2026", "01/13/2026", "14/01/2026"], "not a date with the day first"),
        (["2026-01-01", "soon", "2026-01-02"], '"soon", which is not a date'),
    ],
)
def test_a_doubtful_date_is_refused_with_its_place(cells, cause):
    with pytest.raises(InputError, match=f'^Unit "1".*{cause}'):
        encoded(cells)


@pytest.mark.parametrize("name", ["linear", "random-forest"])
def test_a_trend_is_adjusted_for_and_a_later_date_is_extrapolation(name):
    rng, day = RNG(0), np.arange(600) // 5
    arm = 1 * (rng.random(600) < 0.15 + 0.7 * day / 120)
    date = pd.Timestamp("2026-01-01") + pd.to_timedelta(day, "D")
    model = fitted(flat(date=date, treatment=arm, outcome=day / 10 + arm + rng.normal(0, 0.3, 600)), name)
    assert model.effect(flat(date=date)).mean() == pytest.approx(1, abs=0.2)
    assert model.predict(flat(date=["2026-03-01", "2026-05-02"]))["note"].str[:12].tolist() == ["", "Extrapolated"]


@pytest.mark.parametrize(("sites", "name"), [(100, "linear"), (100, "random-forest"), (700, "linear")])
def test_a_category_of_many_levels_is_adjusted_for_and_an_id_is_left_out(sites, name):
    rng = RNG(0)
    site, level = rng.integers(sites, size=2000), rng.normal(size=sites)
    arm = 1 * (rng.normal(size=2000) < 0.8 * level[site])
    outcome = 3 * level[site] + arm + rng.normal(0, 0.5, 2000)
    units = flat(site=[f"s{n}" for n in site], ticket=[f"t{n}" for n in range(2000)], treatment=arm, outcome=outcome)
    model = fitted(units, name)
    assert outcome[arm == 1].mean() - outcome[arm == 0].mean() > 3
    assert model.effect(units).mean() == pytest.approx(1, abs=0.25)
    assert list(Encoding.learn(units).levels) == ["site"]


def test_hundreds_of_categories_take_few_columns_among_them_the_one_that_matters():
    rng = RNG(0)
    codes = rng.integers(20, size=(150, 600))
    columns = {f"c{at:03}": np.array(list("abcdefghijklmnopqrst"))[code] for at, code in enumerate(codes)}
    encoding = Encoding.learn(flat(**columns, treatment=np.arange(600) % 2, outcome=rng.normal(codes[-1] / 5)))
    assert len(encoding.names) < 270
    assert len(encoding.levels["c149"]) == 20


@pytest.mark.parametrize("name", ["linear", "random-forest"])
def test_covariates_unlike_those_of_training_are_refused_or_noted(name):
    size, arm = np.linspace(2, 12, 100), np.arange(100) % 2
    gappy, material = np.where(np.arange(100) % 3, size, np.nan), ["steel", "steel", "wood", "wood"] * 25
    model = fitted(flat(size=size, gappy=gappy, material=material, treatment=arm, outcome=size * (2 + arm)), name)
    with pytest.raises(InputError, match=r'no column "gappy".* now called "gappy_cm"'):
        model.predict(flat(size=[5], gappy_cm=5, material="wood"))
    notes = model.predict(flat(size=[5, 1.1, 5, 5], gappy=np.nan, material=["wood", "wood", "", "glass"]))["note"]
    kinds = notes.str.split(":").str[0].replace("Unsupported", "Guessed")
    assert kinds.tolist() == ["", "Extrapolated", "Guessed", "Extrapolated"]


def calls(parent, **columns):
    """200 calls that each make two more. `parent` gives the first's outcome from the others' and the unit's load."""
    rng = RNG(0)
    load, luck = rng.lognormal(size=200), rng.lognormal(0, 0.3, (3, 200))
    first, second = load * luck[1:]
    outcome = np.column_stack([parent(first, second, load, luck[0]), first, second])
    structure = {"unit_id": np.arange(600) // 3, "node_id": list("abc") * 200, "parent_id": ["", "a", "a"] * 200}
    frame = pd.DataFrame(structure).assign(component=list("pqq") * 200, load=load.repeat(3), outcome=outcome.ravel())
    totals = {name: total(outcome).repeat(3) for name, total in columns.items()}
    return Units.from_pandas(frame.assign(treatment=frame["unit_id"] % 2, **totals))


@pytest.mark.parametrize(
    "parent",
    [
        lambda a, b, load, luck: a + b + luck,
        lambda a, b, load, luck: (a + b) * (1 + 0.2 * luck),
        lambda a, b, load, luck: np.maximum(a, b) + 0.1 * luck,
    ],
)
def test_outcomes_that_include_their_inputs_are_not_added_up_unless_the_totals_say_so(parent):
    with pytest.raises(InputError, match=r"include its inputs.*Choose hierarchical"):
        fitted(calls(parent))
    assert check_composition(calls(parent), HIERARCHICAL) is None
    assert check_composition(calls(parent, unit_outcome=lambda y: y.sum(axis=1)), ADDITIVE) is None


@pytest.mark.parametrize("parent", [lambda a, b, load, luck: 9 * load * luck, lambda a, b, load, luck: 90 + luck])
def test_a_component_may_simply_be_larger_than_its_inputs(parent):
    assert check_composition(calls(parent), ADDITIVE) is None


def test_parts_may_share_the_luck_of_their_unit():
    units = calls(lambda a, b, load, luck: luck)
    shared = RNG(1).uniform(5, 9, 200).repeat(3) + RNG(2).normal(0, 0.01, 600)
    for lead in (0, 1):
        assert check_composition(replace(units, outcome=shared + lead * (units.parent < 0)), ADDITIVE) is None


def test_totals_that_contradict_the_composition_are_refused_but_an_overhead_is_not():
    def with_totals(total):
        return calls(lambda a, b, load, luck: luck, unit_outcome=total)

    with pytest.raises(InputError, match="choose additive"):
        check_composition(with_totals(lambda y: y.sum(axis=1)), HIERARCHICAL)
    with pytest.raises(InputError, match="choose hierarchical"):
        check_composition(with_totals(lambda y: y[:, 0]), ADDITIVE)
    with pytest.raises(InputError, match="same unit"):
        check_composition(with_totals(lambda y: y.sum(axis=1) / 1000), ADDITIVE)
    assert check_composition(with_totals(lambda y: y.sum(axis=1) + 5), ADDITIVE) is None


@pytest.mark.parametrize(
    "copy", [lambda y: np.round(60 * y), lambda y: 32 - 1.8 * y, np.log, lambda y: 1000 / y, np.round]
)
def test_a_copy_of_the_outcome_is_refused_on_any_scale_and_despite_a_slip(copy):
    outcome = RNG(0).lognormal(2, 0.6, 200)
    again = np.append(9999, copy(outcome)[1:])
    with pytest.raises(InputError, match=r'"again" is the outcome again.*--ignore "again"'):
        fitted(flat(again=again, treatment=np.arange(200) % 2, outcome=outcome.round(2)))


def test_a_status_that_spells_out_the_outcome_and_a_copy_of_the_total_are_refused():
    failed = RNG(0).integers(2, size=60)
    status = flat(status=np.where(failed, "failed", "ok"), treatment=np.arange(60) % 2, outcome=failed)
    for units in (status, calls(lambda a, b, load, luck: luck, unit_seconds=lambda y: y.sum(axis=1) / 1000)):
        with pytest.raises(InputError, match="outcome again"):
            check_not_copied(units, ADDITIVE)


def test_a_perfect_predictor_and_a_ceiling_are_no_copies():
    size, arm = RNG(0).lognormal(5, 2, 200), np.arange(200) % 2
    for outcome in (size * (1 + 0.001 * arm), size + arm, np.minimum(size, 900 + 50 * arm)):
        assert check_not_copied(flat(size=size, treatment=arm, outcome=outcome), ADDITIVE) is None
