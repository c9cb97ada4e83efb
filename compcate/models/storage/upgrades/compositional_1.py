"""From format 1: the compositional model. Each of its learners becomes a link, a learner and perhaps a spread."""

from typing import Any

import numpy as np

from compcate.models.storage.record import Record, Upgrade, renamed

_ARMS, _POOLS = 2, 4


def _only(old: Record, keys: str) -> dict[str, Any]:
    return {key: old[key] for key in keys.split()}


def _features(old: Record) -> Record:
    composition = "hierarchical" if old["hierarchical"] else "additive"
    new = {"groups": [""] * len(old["classes"]), "roles": [], "arms": _ARMS, "product": False, "context": None}
    return Record("features", **_only(old, "classes source typical sometimes_empty"), composition=composition, **new)


def _network(old: Record) -> Record:
    head = "positive" if old["log_link"] else "plain"
    kept = _only(old, "scaling path offset scale input_margin weights")
    return Record("network", **kept, head=head, log_bound=9.0, covariate_margin=4.0)


def _share_network(old: Record) -> Record:
    members, classes = old["weights"][0].shape[:2]
    unused = {"path": np.zeros((members, classes, _ARMS, _POOLS)), "offset": np.zeros(classes), "log_bound": 0.0}
    margins = {"covariate_margin": 6.0, "input_margin": 1.3}
    return Record("network", **_only(old, "scaling weights"), head="share", scale=np.ones(classes), **unused, **margins)


def _parts(old: Record, name: str) -> tuple[Record, Record, Record | None]:
    """The scale, the learner and the spread."""
    plain = Record("plain-scale")
    if old.kind == "Logged":
        scale = Record("log-scale", shift=old["shift"], bound=old["ceiling"], factor=old["factor"])
        return scale, _parts(old["inner"], name)[1], None
    if old.kind == "Bottleneck":
        return old["ceilings"], _share_network(old), None
    if old.kind == "Network":
        return plain, _network(old), None
    if old.kind == "Spline":
        spline = Record("spline", **_only(old, "classes envelope"), spread=old["noise"], name=name)
        return plain, spline, None
    if old.kind == "Regressors":
        return plain, Record("regressors", **_only(old, "path members columns"), name=name), old["noise"]
    trees = Record("boosting", **_only(old, "path members offset scale start"), grouped=False)
    if old["start"] is None:
        return plain, trees, old["noise"]
    size, trees["scale"] = old["scale"], np.ones(len(old["scale"]))
    scale = Record("log-scale", shift=float(old["shift"] * size[0]), bound=np.full(len(size), np.inf), factor=size)
    return scale, trees, old["noise"]


def _fitted(old: Record) -> Record:
    stack, mechanisms = old["stack"], []
    classes = len(stack["variance_factor"])
    for name, each in stack["learners"].items():
        scale, learner, spread = _parts(each, name)
        link = Record("link", anchor=np.zeros(classes, np.int64), scale=scale, pools=_POOLS)
        mechanisms.append(Record("mechanism", link=link, learner=learner, spread=spread))
    new = Record(
        "stack",
        mechanisms=mechanisms,
        shares=np.repeat(stack["shares"][..., None], old["members"], axis=3),
        variance_factor=stack["variance_factor"],
        noises=[Record("continuous-noise") for _ in range(classes)],
        offset=np.zeros((classes, _ARMS)),
        stand_in=np.tile(np.arange(_ARMS), (classes, 1)),
        borrowed=np.zeros((classes, _ARMS, old["members"])),
    )
    kept, misfit = _only(old, "support members draws seed lowest run_factor"), old.get("shared", 0.0)
    return Record("fitted", **kept, stack=new, misfit=misfit, parts_interact=False, parts_seen=False)


UPGRADES: dict[str, Upgrade] = {
    "CompositionalModel": lambda old: Record("compositional", **old, links=None, context=True),
    "Ceilings": renamed("ceiling-scale"),
    "ClassSpline": renamed("class-spline"),
    "ClassSupport": renamed("class-support"),
    "Envelope": renamed("envelope"),
    "Features": _features,
    "Fitted": _fitted,
    "Noise": renamed("spread"),
    "PowerLaw": lambda old: Record("power-law", **old, knee=np.full(old["levels"].shape, np.inf)),
    "Scaling": lambda old: Record("scaling", **old, pools=_POOLS),
}
