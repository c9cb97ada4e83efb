"""Questions about one unit, answered by a fitted compositional model without training it again."""

from compcate.analysis.whatif.answer import Answer
from compcate.analysis.whatif.attribution import Attribution, attribute
from compcate.analysis.whatif.budget import Choice, best_parts
from compcate.analysis.whatif.counterfactual import Counterfactual, counterfactual
from compcate.analysis.whatif.curve import Curve, effect_curve
from compcate.analysis.whatif.edits import Edit
from compcate.analysis.whatif.game import PartsUnknownError
from compcate.analysis.whatif.what_if import WhatIf

__all__ = [
    "Answer",
    "Attribution",
    "Choice",
    "Counterfactual",
    "Curve",
    "Edit",
    "PartsUnknownError",
    "WhatIf",
    "attribute",
    "best_parts",
    "counterfactual",
    "effect_curve",
]
