"""The pages in the order of the menu, and the settings that each writes in its address."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

SCENARIO = ("domain", "bias", "source", "depth", "test", "size", "seed", "control", "treated")
API_NAMES = {"bias_source": "source", "split": "test", "model": "models"}

_TEST_UNIT = ("domain", "seed", "test", "unit")
_OWN_UNIT = ("domain", "seed", "test", "own-unit")
BELONGS_TO = {
    **dict.fromkeys(("depth", "control", "treated", "cost", "unit", "own-unit"), ("domain",)),
    **dict.fromkeys(("node", "arm", "edit", "covariate"), _TEST_UNIT),
    **dict.fromkeys(("own-node", "own-arm", "own-edit", "own-covariate"), _OWN_UNIT),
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
    Page("units", "Units", ("unit", "node", "arm", "colour", "measure", "cost", "components", "sort", "first")),
    Page("compare", "Compare", ("models", "view", "axis", "metric", "seeds", "rank")),
    Page("what_if", "What if", ("unit", "node", "edit", "covariate", "show", "question", "budget", "cost", "by")),
    Page(
        "em4ci",
        "EM4CI",
        (
            *("graph", "chain", "diamond", "cone-cloud", "samples", "k", "k_hyp", "sweep_to", "tables"),
            *("d", "restarts", "iterations", "do-*", "outcome-*", "given-*"),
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
