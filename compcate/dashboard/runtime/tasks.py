"""A piece of work that a page can ask for, and what the page learns of it."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

Value = TypeVar("Value")
State = Literal["waiting", "running", "done", "failed"]


class Report(Protocol):
    """An estimator's `progress` callback, which can also publish a result so far. It raises to cancel the work."""

    def __call__(self, fraction: float, partial: Any = None) -> None: ...


@dataclass(frozen=True)
class Task(Generic[Value]):
    """`work(*args, report)`, where `work` is a module's function and its hashable `args` decide the result entirely.

    A task is private to the visitor who asks for it, and its result stays in memory. A `public` one, which must hold
    nothing that a visitor brought, is shared between visitors and, if `stored`, kept on disk by the `repr` of its args.
    That leaves out a scenario of another package's domain, which may change while the `repr` does not.
    """

    label: str
    work: Callable[..., Value]
    args: tuple[Hashable, ...] = ()
    _: KW_ONLY
    public: bool = False
    stored: bool = True
    quick: bool = False  # takes a second or so, and a page is blank without it: goes ahead of the others
    refines: bool = False  # the page shows a result without it: gives way to first results
    bulk: bool = False  # one of many, as in a sweep: holds up nobody's first result, and stops when its page is left
    apart: bool = False  # may run in a worker process, so its args are small, and they and its result can be pickled

    def __post_init__(self) -> None:
        if "<" in self.work.__qualname__:
            raise TypeError("A task's work cannot be a lambda or an inner function: its name and args must decide it.")

    @property
    def key(self) -> tuple[Hashable, ...]:
        return (self.work.__module__, self.work.__qualname__, *self.args)

    @property
    def on_disk(self) -> bool:
        return self.public and self.stored and all(getattr(arg, "is_shipped", True) for arg in self.args)


@dataclass(frozen=True)
class Status(Generic[Value]):
    """A task at one moment. `value` is the result once done, and until then the last partial result or None."""

    label: str
    state: State
    fraction: float = 0.0
    value: Value | None = None
    error: str = ""
    revision: int = 0  # rises with each new value or error

    @property
    def done(self) -> bool:
        return self.state == "done"

    @property
    def pending(self) -> bool:
        return self.state in ("waiting", "running")
