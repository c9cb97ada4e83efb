"""How a check ends."""

from dataclasses import dataclass
from typing import Literal

from compcate.errors import quoted

Level = Literal["pass", "warning", "unknown"]
_NAMED = 3


@dataclass(frozen=True)
class Verdict:
    """Plain text, which may hold the user's own names. "unknown" means that these data cannot tell."""

    level: Level
    headline: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.headline} {self.detail}".strip()


def listed(names: list[str]) -> str:
    """The first few of a user's names, in a sentence."""
    shown = [quoted(name) for name in names[:_NAMED]]
    if len(names) > _NAMED:
        shown.append(f"{len(names) - _NAMED:,} more")
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"
