"""All that a visitor has chosen, as one frozen value. A page is a function of it, and the address spells it out."""

from collections.abc import Iterator, Mapping, Sequence

from compcate.dashboard.runtime.navigation import API_NAMES, BELONGS_TO, Page
from compcate.io.files import Upload

Words = tuple[str, ...]
Setting = Words | Upload

_MOST_ASIDE = 500  # settings of units and lessons that are not on show; the oldest go first


def words(value: object) -> Words:
    """A value as an address spells it."""
    if isinstance(value, list | tuple):
        return tuple(word for item in value for word in words(item))
    if isinstance(value, bool):
        return (str(value).lower(),)
    text = repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)
    return (text,) if text else ()


class View(Mapping[str, Setting]):
    """Settings by name. One that is absent has its default, which only its control knows."""

    def __init__(self, settings: Mapping[str, Setting] | None = None) -> None:
        self._settings = dict(settings or {})

    def __getitem__(self, name: str) -> Setting:
        return self._settings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._settings)

    def __len__(self) -> int:
        return len(self._settings)

    def words(self, name: str, default: Words = ()) -> Words:
        found = self.get(name)
        return found if isinstance(found, tuple) else default

    def text(self, name: str, default: str = "") -> str:
        return "".join(self.words(name, (default,))[-1:])

    def file(self, name: str) -> Upload | None:
        found = self.get(name)
        return found if isinstance(found, Upload) else None

    def updated(self, values: Mapping[str, object]) -> "View":
        """With these values and no other change. None stands for the default."""
        spelled = {
            name: value if isinstance(value, Upload) else words(value)
            for name, value in values.items()
            if value is not None
        }
        return View({name: value for name, value in self.items() if name not in values} | spelled)

    def changed(self, values: Mapping[str, object]) -> "View":
        """With these values, and with what belongs to them: another unit brings its own edits."""
        after = self.updated(values)
        for name, owners in BELONGS_TO.items():
            was, now = (f"{name}@{[view.words(owner) for owner in owners]}" for view in (self, after))
            if was != now:
                own = after.get(name if name in values else now)
                after = after.updated({was: self.get(name), now: None, name: own})
        return after.updated(dict.fromkeys([name for name in after if "@" in name][:-_MOST_ASIDE]))

    def since(self, earlier: "View") -> dict[str, Setting | None]:
        """What differs, in the form that `updated` takes."""
        return {name: self.get(name) for name in (*earlier, *self) if self.get(name) != earlier.get(name)}

    def address(self, page: Page) -> dict[str, list[str]]:
        return {name: list(self.words(name)) or [""] for name in sorted(self) if page.writes(name)}

    def at(self, page: Page, address: Mapping[str, Sequence[str]]) -> tuple["View", list[str]]:
        """With the page's public settings as the address has them; and the names in it that the page does not know."""
        named = {API_NAMES.get(name, name): tuple(values) for name, values in address.items()}
        unsaid = dict.fromkeys(name for name in (*self, *BELONGS_TO) if page.writes(name))
        known = {name: values for name, values in named.items() if page.writes(name)}
        return self.changed({**unsaid, **known}), [name for name in named if name not in known]
