"""The pages, in the order of the menu."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Page:
    """The script is pages/NAME.py, and the address /NAME with hyphens. The first page is the home page."""

    name: str
    title: str
    scenario: bool = True  # whether the sidebar shows the scenario

    @property
    def script(self) -> str:
        return f"pages/{self.name}.py"


PAGES = [
    Page("units", "Units"),
    Page("compare", "Compare"),
    Page("what_if", "What if"),
    Page("em4ci", "EM4CI", scenario=False),
    Page("hidden_confounding", "Hidden confounding", scenario=False),
    Page("your_data", "Your data", scenario=False),
    Page("lessons", "Lessons", scenario=False),
]
