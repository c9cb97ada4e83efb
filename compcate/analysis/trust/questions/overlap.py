"""The verdict on overlap."""

from compcate.analysis.overlap import Overlap
from compcate.analysis.trust.verdict import Verdict, listed
from compcate.analysis.wording import Terms, percent

TOLERATED = 0.05  # share without overlap
MOSTLY = 0.5  # share without overlap, past which doubly robust effects only repeat what the models say
_FEWEST_UNITS = 30


def overlap_verdict(overlap: Overlap, terms: Terms) -> Verdict:
    units, classes = overlap.units, overlap.classes
    count, lacking = units.index.nunique(), len(overlap.unsupported)
    weak = classes[classes["unsupported"] > TOLERATED].sort_values("unsupported", ascending=False, kind="stable")
    by_class = "Every class has similar components in both arms."
    if len(weak):
        by_class = (
            f"Overlap is lacking for {percent(overlap.unsupported_components)} of components, most of all in "
            f"{'class' if len(weak) == 1 else 'classes'} {listed(list(weak.index))}."
        )
    if lacking > TOLERATED * count:
        rare = [~units["supported"] & side for side in (units["propensity"] < 0.5, units["propensity"] >= 0.5)]
        sides = [f"{own.sum():,} hardly ever get {terms.arm(1 - arm)}" for arm, own in enumerate(rare) if own.any()]
        bridge = "" if len(weak) else " A compositional model can bridge the gap, if its assumptions hold."
        return Verdict(
            "warning",
            f"{lacking:,} of {count:,} units ({percent(lacking / count)}) have nothing like them in the other arm.",
            f"Units like {' and units like '.join(f'these {side}' for side in sides)}. Their effects are "
            f"extrapolated, and are marked in every table. {by_class}{bridge}",
        )
    if count < _FEWEST_UNITS:
        return Verdict("unknown", f"With {count} units there are too few to tell whether the arms are alike.")
    by_unit = f"{lacking:,} of {count:,} units lack overlap." if lacking else f"All {count:,} units have overlap."
    if overlap.unsupported_components > TOLERATED:
        consequence = "What those would do under the other arm is extrapolated."
        return Verdict(
            "warning",
            "Both arms hold similar units, but not similar components.",
            f"{by_unit} {by_class} {consequence}",
        )
    return Verdict("pass", "Both arms hold similar units.", f"{by_unit} {by_class}")
