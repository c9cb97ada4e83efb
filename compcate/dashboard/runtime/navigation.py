"""The pages in the order of the menu, and the settings that each writes in its address."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

SCENARIO = ("domain", "bias", "source", "depth", "test", "size", "seed", "control", "treated")
API_NAMES = {"bias_source": "source", "split": "test", "model": "models"}

OWN = "chosen-"  # starts the name of a setting that names an arm, a unit or a node of a visitor's own data

_OF_A_DOMAIN, _OF_A_UNIT = ("control", "treated", "cost", "price", "unit"), ("node", "arm", "edit", "covariate")
BELONGS_TO = {
    "depth": ("domain",),
    **{own + name: ("domain",) for own in ("", OWN) for name in _OF_A_DOMAIN},
    **{
        own + name: ("domain", "seed", "test", f"{own}control", f"{own}treated", f"{own}unit")
        for own in ("", OWN)
        for name in _OF_A_UNIT
    },
    **dict.fromkeys(("guess", "value"), ("lesson",)),
}
"""A setting is put aside when one that it belongs to changes, and comes back with it. Owners come first."""


@dataclass(frozen=True)
class Page:
    """The script is pages/NAME.py, and the address /NAME with hyphens. The first page is the home page."""

    name: str
    title: str
    settings: tuple[str, ...] = ()  # public ones, which may end in *. Any other stays with the visitor's browser
    scenario: bool = True  # whether the sidebar shows the scenario

    @property
    def script(self) -> str:
        return f"pages/{self.name}.py"

    def writes(self, setting: str) -> bool:
        patterns = (*SCENARIO, *self.settings) if self.scenario else self.settings
        return "@" not in setting and any(fnmatchcase(setting, pattern) for pattern in patterns)


PAGES = [
    Page("units", "Units", ("unit", "node", "arm", "colour", "cost", "components", "quantiles", "sort", "first")),
    Page("compare", "Compare", ("models", "view", "axis", "metric", "seeds", "rank")),
    Page(
        "what_if",
        "What if",
        ("unit", "node", "edit", "covariate", "show", "question", "budget", "retime-*", "price", "by"),
    ),
    Page(
        "em4ci",
        "EM4CI",
        (
            *("graph", "chain", "diamond", "cone-cloud", "samples", "k", "k_hyp", "sweep_to", "tables"),
            *("d", "restarts", "iterations", "do-*", "outcome-*", "given-*", "bounds-*"),
        ),
        scenario=False,
    ),
    Page(
        "hidden_confounding",
        "Hidden confounding",
        ("strength", "last-strength", "states", "direct", "given", "shops", "sample"),
        scenario=False,
    ),
    Page("your_data", "Your data", ("have",), scenario=False),
    Page("lessons", "Lessons", ("lesson", "guess", "value", "lesson_seed"), scenario=False),
]
