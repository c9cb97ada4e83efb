"""How much memory a result takes."""

import dataclasses
import sys
from typing import Any

import numpy as np
import pandas as pd


def size_of(value: Any) -> int:
    """Roughly the bytes that a value holds, with all that it refers to."""
    total, seen, unseen = 0, set(), [value]
    while unseen:
        item = unseen.pop()
        if id(item) in seen or isinstance(item, type) or callable(item):
            continue
        seen.add(id(item))
        if isinstance(item, pd.DataFrame | pd.Series | pd.Index):
            total += int(np.sum(item.memory_usage()))
        elif hasattr(item, "nbytes"):
            total += item.nbytes
        else:
            total += sys.getsizeof(item)
            if isinstance(item, dict):
                unseen += item.values()
            elif isinstance(item, list | tuple | set | frozenset):
                unseen += item
            elif type(item).__module__.startswith("compcate.") or dataclasses.is_dataclass(item):
                unseen += getattr(item, "__dict__", {}).values()
    return total
