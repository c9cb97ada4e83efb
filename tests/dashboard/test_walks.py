"""Seeded random walks over each page's gestures, with results that arrive at random moments."""

import random
from collections import defaultdict

import pytest

from compcate.analysis.wording import number
from tests.dashboard.tables import trained

SMALL = {"domain": "parallel", "size": "100"}
NEVER = ("EM4CI", "overlap", "X-learner", "TNet", "Checking your")  # work that stays pending, as it costs the most


def walk(visitor, gestures, check, steps, held=NEVER):
    """Each gesture returns a false value where the page does not offer it."""
    rng, made = random.Random(0), 0
    for _ in range(steps):
        made += bool(rng.choice(gestures)(rng))
        view = visitor.view
        if rng.random() < 0.5:
            visitor.lag()
        ready = [task for task in visitor.work.pending() if not any(word in task.label for word in held)]
        for task in [task for task in ready if rng.random() < 0.6]:
            visitor.work.finish(task)
        visitor.send()
        assert visitor.view == view

        again = visitor.reloaded()
        assert (again.view, again.address) == (view, visitor.address)
        if "Updating" in visitor.text:
            assert not [key for key in visitor.buttons if key.startswith("download-")]
        else:
            assert again.text == visitor.text
        check()
    assert made > steps / 2


def choosing(visitor, name, *values):
    return lambda rng: name in visitor.controls and visitor.set(name, rng.choice(values))


def test_what_if_holds_exactly_the_users_edits(visit):
    visitor = visit("what_if", SMALL | {"unit": "t00001"}).finish(unless=[": fit"])
    edits = defaultdict(list)

    def mine():
        return edits[visitor.view.text("seed"), visitor.view.text("unit")]

    def pick(rng):
        options = "whatif-node" in visitor.controls and visitor.controls["whatif-node"].options
        return options and visitor.set("whatif-node", rng.choice(options).rpartition("(")[2][:-1])

    def type_a_value(rng):
        shown, value = visitor.controls, rng.randrange(1, 999) / 1000
        mine().append(f"set {shown['whatif-node'].value} {shown['whatif-covariate'].value} {value}")
        return visitor.set("whatif-value", value)

    def undo(rng):
        if mine():
            key = rng.choice(["undo", "undo", "reset"])
            del mine()[-1 if key == "undo" else 0 :]
            return visitor.press(f"whatif-{key}")

    def check():
        assert list(visitor.view.words("edit")) == mine()
        assert "".join(each.value for each in visitor.app.code) == "\n".join(mine())
        if "download-what-if-components" in visitor.buttons:
            table = visitor.table("what-if-components")
            assert f"edits: {', '.join(mine()) or 'none'}" in table["made_from"][0]
            assert visitor.metrics["Effect"].endswith(number(table["effect_after"].sum(), signed=True))

    gestures = [pick, type_a_value, type_a_value, undo, choosing(visitor, "unit", "t00001", "t00002")]
    walk(visitor, [*gestures, choosing(visitor, "seed", 0, 1)], check, 20)
    assert sum(map(len, edits.values())) > 1


def test_units_downloads_what_it_shows(visit):
    visitor = visit("units", SMALL).finish(unless=[": fit", *NEVER])

    def sort(rng):
        unit = visitor.controls["unit"].value
        visitor.click("unit-list", "sorted", rng.choice(["effect", "-error", "depth"]))
        assert visitor.controls["unit"].value == unit
        return True

    def pick(rng):
        unit = rng.choice(visitor.element("unit-list")["ids"][:2])
        assert visitor.click("unit-list", "picked", unit).controls["unit"].value == unit
        return True

    def check():
        if "download-effects" in visitor.buttons:
            table = visitor.table("effects").set_index("unit_id")
            assert f"seed: {visitor.controls['seed'].value};" in table["made_from"].iloc[0]
            effect = table.loc[visitor.controls["unit"].value, "effect"]
            assert visitor.metrics["Predicted effect"] == number(effect, signed=True)

    gestures = [sort, pick, lambda rng: visitor.click("tree-0", "clicked", "n1"), choosing(visitor, "seed", 0, 1)]
    walk(visitor, [*gestures, choosing(visitor, "colour", "true", "predicted")], check, 10)


def test_compare_downloads_what_it_shows(visit):
    visitor = visit("compare", SMALL).finish(unless=[": fit", *NEVER])

    def check():
        if "download-comparison" in visitor.buttons:
            table = visitor.table("comparison")
            assert set(table["model"]) == {row[0] for row in visitor.element("scores")["rows"]}
            assert f"{table['r2'][0]:.3f}" in str(visitor.element("scores")["rows"])

    models = choosing(visitor, "models", ["compositional"], ["tnet", "compositional"])
    walk(
        visitor,
        [models, choosing(visitor, "seed", 0, 1), lambda rng: visitor.click("scores", "sorted", "r2")],
        check,
        6,
    )


def test_your_data_downloads_what_it_shows(visit):
    visitor = trained(visit)

    def check():
        if "download-own-effects" in visitor.buttons:
            table, left_out = visitor.table("own-effects"), visitor.controls["own-ignore"].value
            assert f"columns left out: {', '.join(sorted(left_out))};" in table["made_from"][0]
            assert visitor.metrics["Mean predicted effect"].startswith(number(table["effect"].mean(), signed=True))

    gestures = [
        choosing(visitor, "own-ignore", ["heat"], ["heat", "kind"]),
        choosing(visitor, "own-outcome-unit", "s", "ms"),
        lambda rng: visitor.element("own-list") and visitor.click("own-list", "sorted", "-unit"),
    ]
    walk(visitor, gestures, check, 8)


@pytest.mark.parametrize(
    ("page", "address", "settings"),
    [
        ("lessons", {"lesson": "Identifiability"}, {"guess": None, "value": (100, 1000), "lesson_seed": (0, 1)}),
        ("hidden_confounding", {}, {"strength": (0, 1, 4), "direct": (True, False), "given": ("true", "front door")}),
        ("em4ci", {}, {"graph": ("front-door", "bow"), "samples": (100, 300), "k": (2, 3)}),
    ],
)
def test_teaching_pages_keep_each_choice(visit, page, address, settings):
    visitor, chosen = visit(page, address), {}

    def choose(rng):
        name = rng.choice(list(settings))
        chosen[name] = rng.choice(settings[name] or visitor.controls[name].options)
        return visitor.set(name, chosen[name])

    def check():
        assert {name: visitor.controls[name].value for name in chosen} == chosen

    walk(visitor, [choose], check, 6, held=() if page == "lessons" else ("",))
    visitor.go("compare").go(page)
    check()
