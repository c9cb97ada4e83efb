"""The records of an older format as today's. An upgrade sees only records, lists, dicts and arrays: no model code."""

from typing import Any

from compcate.models.storage import file
from compcate.models.storage.record import Record
from compcate.models.storage.upgrades import compositional_1, shared_1, unitary_1


def upgraded(plain: Any, header: dict[str, Any]) -> Any:
    """What `file.read` gave, in the present format."""
    if header["format"] == 1:
        # Format 1 named its records after classes, and kept an estimator's kind in the header.
        learned = {name.removesuffix("_"): value for name, value in plain["learned"].items()}
        learned["arms"] = learned.pop("arm_labels", ["0", "1"])
        model = {
            "overlap": None,
            "coverage": None,
            "about": Record("about", outcome="", unit="", columns={}, ignore=[], better=""),
        }
        plain = _from_format_1(Record(header["kind"], **model | plain["settings"] | learned))
    return plain


def _front_door(old: Record) -> Record:
    """Its compositional model was a file within the file, which alone held the learner."""
    parts = upgraded(*file.read(old["parts"].tobytes(), "The model"))
    return Record("front-door", **old | {"parts": parts, "learner": parts["learner"], "composition": "hierarchical"})


_FROM_FORMAT_1 = shared_1.UPGRADES | compositional_1.UPGRADES | unitary_1.UPGRADES | {"FrontDoorModel": _front_door}


def _from_format_1(plain: Any) -> Any:
    """Inner records first. One whose kind has no upgrade is left for the upgrade of a record that holds it."""
    if isinstance(plain, list):
        return [_from_format_1(item) for item in plain]
    if not isinstance(plain, dict):
        return plain
    values = {key: _from_format_1(item) for key, item in plain.items()}
    if not isinstance(plain, Record):
        return values
    record = Record(plain.kind, **values)
    return _FROM_FORMAT_1[plain.kind](record) if plain.kind in _FROM_FORMAT_1 else record
