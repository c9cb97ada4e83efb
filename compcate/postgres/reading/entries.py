"""What reading one entry of a file gives: its plan, or why it has none. One bad entry does not cost the others."""

from collections.abc import Callable
from typing import ParamSpec

from compcate.errors import InputError, LimitError
from compcate.postgres.plan import Plan

_P = ParamSpec("_P")
Entry = Plan | InputError
PREFIX_ADVICE = (
    "If syslog, a container or a SQL client put text of its own on each line, take that off, or save the plan as "
    "PostgreSQL prints it."
)


def attempt(read: Callable[_P, Plan], *args: _P.args, **kwargs: _P.kwargs) -> Entry:
    try:
        return read(*args, **kwargs)
    except LimitError:
        raise
    except InputError as problem:
        return problem
