"""From format 1: the records that models of any family hold."""

from typing import Any

from scipy.special import logit

from compcate.models.storage.record import Record, Upgrade, renamed


def _propensity(old: Record, level: float, slopes: Any = None, boosters: Any = None) -> Record:
    treated = Record("chance", level=level, slopes=slopes, bounds=None, boosters=boosters)
    chances = Record("arm-chances", arms=[treated], exclusive=True)
    return Record("propensity", flattening=old["flattening"], chances=chances)


def _boosted_propensity(old: Record) -> Record:
    """The trees held their own level. Without any, every unit had the share that was treated."""
    return _propensity(old, 0.0 if old["boosters"] else float(logit(old["share"])), boosters=old["boosters"])


UPGRADES: dict[str, Upgrade] = {
    "Encoding": lambda old: Record("encoding", **old, dates={}, scores={}),
    "Flattening": renamed("flattening"),
    "UnitOverlap": _boosted_propensity,
    "ArmChance": lambda old: _propensity(old, old["level"], slopes=old["slopes"]),
    "TreeArrays": renamed("trees"),
    "FrozenRegressor": renamed("scikit-learn", sklearn_version="version"),
}
