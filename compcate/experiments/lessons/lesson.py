"""What every lesson has: a question, a guess, one control, a computation and its conclusion. All text is Markdown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from compcate.progress import Progress

Result = TypeVar("Result")
Values = tuple[float, ...]


@dataclass(frozen=True)
class Control:
    """It starts at its first value, and the guess is about its last."""

    label: str
    values: Values


@dataclass(frozen=True)
class Conclusion:
    headline: str
    detail: str
    answer: str  # to the guess, had it been about this value: one of the choices, unless none of them fits


@dataclass(frozen=True, kw_only=True)
class Lesson(Generic[Result]):
    name: str
    question: str
    story: str
    guess: str
    choices: tuple[str, ...]
    control: Control
    idea: str  # what holds in general, whatever one sample shows
    run: Callable[[Values, int, Progress], list[Result]]  # (values, seed, progress) -> a result for each value
    conclude: Callable[[Result], Conclusion]
    one_run: bool = False  # all values share their fits

    def batch(self, value: float) -> Values:
        """The values that are computed along with this one."""
        return self.control.values if self.one_run else (value,)


def each(run: Callable[[int, int, Progress], Result]) -> Callable[[Values, int, Progress], list[Result]]:
    """A lesson's `run`, from the one for a single whole value."""
    return lambda values, seed, progress: [run(int(value), seed, progress) for value in values]
