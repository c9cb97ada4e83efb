"""From format 1: the unitary models, which had two arms, and kept a propensity forest with their support."""

from typing import Any

from compcate.models.storage.record import Record, Upgrade, renamed

_SHARED = ("composition", "quick", "random_state", "arms", "coverage", "about", "features", "never_negative")


def _chances(old: Record) -> Record:
    return Record("forest-chances", features=old["features"], forests=[old["support"]["propensity"]])


def _model(kind: str, old: Record, **learned: Any) -> Record:
    support = Record("flat-support", **{key: old["support"][key] for key in ("classes", "always_filled", "deepest")})
    shared = {key: old[key] for key in _SHARED}
    return Record(kind, **shared, support=support, overlap=old["overlap"] or _chances(old), **learned)


def _first_stage(old: Record) -> Record:
    return Record("first-stage", outcomes=old["outcomes"], arms=_chances(old))


def _x_learner(old: Record) -> Record:
    effects = {"on_controls": old["effects"][:1], "on_treated": old["effects"][1:]}
    return _model("x-learner", old, outcomes=old["outcomes"], **effects, treated=[old["propensity"]])


def _scaling(old: Record) -> Record:
    """Only a logarithm had a ceiling."""
    return Record("flat-scaling", **old | {"ceiling": old["ceiling"] if old["log_link"] else float("inf")})


UPGRADES: dict[str, Upgrade] = {
    "XLearnerModel": _x_learner,
    "DoubleMLModel": lambda old: _model("double-ml", old, first_stages=[_first_stage(old)], effects=[old["effect"]]),
    "CausalForestModel": lambda old: _model(
        "causal-forest", old, first_stage=_first_stage(old), moments=old["moments"]
    ),
    "TNetModel": lambda old: _model("tnet", old, networks=old["networks"]),
    "NetworkModel": lambda old: _model("s-network", old, network=old["network"]),
    "RandomForestModel": lambda old: _model("s-forest", old, trees=old["trees"]),
    "PlannerCostModel": lambda old: _model("planner-cost", old, rates=old["rates"]),
    "FlatFeatures": renamed("flat-features"),
    "FlatScaling": _scaling,
    "Perceptron": renamed("perceptron"),
}
