"""From format 1: the records that models of any family hold."""

from compcate.models.storage.record import Upgrade, renamed

UPGRADES: dict[str, Upgrade] = {
    "Encoding": renamed("encoding"),
    "Flattening": renamed("flattening"),
    "UnitOverlap": renamed("propensity"),
    "ArmChance": renamed("arm-chance"),
    "TreeArrays": renamed("trees"),
    "FrozenRegressor": renamed("scikit-learn", sklearn_version="version"),
}
