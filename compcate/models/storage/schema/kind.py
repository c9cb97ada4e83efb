"""Where a kind of record lives in the code."""

from dataclasses import dataclass, replace
from importlib import import_module


@dataclass(frozen=True)
class Kind:
    """The class that stands for a record, and the attribute that holds each of its keys.

    The class is imported only when a file needs it. An attribute that ends in `_` is set on the new object, and the
    others go to its constructor.
    """

    home: str  # "module:Class", below compcate
    attributes: dict[str, str]  # by key
    unsaved: tuple[str, ...] = ()  # attributes that are left out on purpose

    @property
    def made_by(self) -> type:
        module, name = self.home.split(":")
        return getattr(import_module(f"compcate.{module}"), name)

    def without(self, *unsaved: str) -> "Kind":
        return replace(self, unsaved=unsaved)


def kind(home: str, keys: str, /, **renamed: str) -> Kind:
    """`keys`, parted by spaces, are held in attributes of the same name; the others are given as key="attribute"."""
    return Kind(home, {key: key for key in keys.split()} | renamed)


def estimator(home: str, settings: str, /, **renamed: str) -> Kind:
    """The same, with the keys that every estimator has."""
    shared = {"arms": "arm_labels_", "overlap": "overlap_", "coverage": "coverage_", "about": "about_"}
    return kind(home, f"{settings} random_state", **renamed, **shared)
