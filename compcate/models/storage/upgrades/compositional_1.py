"""From format 1: the compositional model."""

from compcate.models.storage.record import Upgrade, renamed

UPGRADES: dict[str, Upgrade] = {
    "CompositionalModel": renamed("compositional"),
    "Boosting": renamed("boosting"),
    "Bottleneck": renamed("bottleneck"),
    "Ceilings": renamed("ceilings"),
    "Envelope": renamed("envelope"),
    "Fitted": renamed("fitted"),
    "Logged": renamed("logged"),
    "Network": renamed("network"),
    "Noise": renamed("noise"),
    "PowerLaw": renamed("power-law"),
    "Regressors": renamed("regressors"),
    "Features": renamed("features"),
    "Scaling": renamed("scaling"),
    "ClassSpline": renamed("class-spline"),
    "Spline": renamed("spline"),
    "Stack": renamed("stack"),
    "ClassSupport": renamed("class-support"),
}
