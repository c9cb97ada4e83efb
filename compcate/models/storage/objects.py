"""Objects as the records of the schema, and back."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from compcate.errors import InputError
from compcate.models.storage.record import Record
from compcate.models.storage.regressors import FrozenRegressor, freeze, thaw
from compcate.models.storage.schema import KINDS

_NAMES = {kind.home: name for name, kind in KINDS.items()}


def _home(value: Any) -> str:
    return f"{type(value).__module__.removeprefix('compcate.')}:{type(value).__name__}"


def has_kind(value: Any) -> bool:
    """Whether the schema has a kind for this object's class."""
    return _home(value) in _NAMES


def describe(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, np.ndarray | str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, dict):
        return {describe(key): describe(item) for key, item in value.items()}
    if (home := _home(value)) in _NAMES:
        kind = KINDS[_NAMES[home]]
        if lost := _state(value) - {*kind.attributes.values(), *kind.unsaved}:
            raise TypeError(f"The schema of the model file has no key for {sorted(lost)} of {home}.")
        return Record(_NAMES[home], **{key: describe(getattr(value, name)) for key, name in kind.attributes.items()})
    if isinstance(value, BaseEstimator):
        return describe(freeze(value))
    raise InputError(f"A {type(value).__name__} cannot be saved in a model file, which holds only numbers and text.")


def _state(value: Any) -> set[str]:
    """The attributes that would be missed if they were not stored."""
    if dataclasses.is_dataclass(value):
        return {field.name for field in dataclasses.fields(value)}
    return {*value.get_params(deep=False), *(name for name in vars(value) if name.endswith("_"))}


def rebuild(plain: Any) -> Any:
    if isinstance(plain, list):
        return [rebuild(item) for item in plain]
    if not isinstance(plain, dict):
        return plain
    values = {key: rebuild(item) for key, item in plain.items()}
    if not isinstance(plain, Record):
        return values
    kind = KINDS[plain.kind]
    if values.keys() != kind.attributes.keys():
        raise ValueError(f"A {plain.kind} has the keys {sorted(kind.attributes)}, not {sorted(values)}.")
    named = {kind.attributes[key]: item for key, item in values.items()}
    made = kind.made_by(**{name: item for name, item in named.items() if not name.endswith("_")})
    vars(made).update({name: item for name, item in named.items() if name.endswith("_")})
    return thaw(made) if isinstance(made, FrozenRegressor) else made
