"""One thread per fit."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    """Our products are small: more threads gain nothing, stall on a busy machine, and change the rounding."""
    return _controller().limit(limits=1, user_api="blas")
