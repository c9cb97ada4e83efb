"""What each class's own model gets wrong, apart from the errors that reach it through its inputs."""

import numpy as np
import pandas as pd

from compcate.models.compositional.data.examples import usable_rows
from compcate.models.compositional.inference.fitted import Fitted
from compcate.models.compositional.inference.replay import luck_of
from compcate.units import Units


def component_residuals(fitted: Fitted, units: Units) -> pd.DataFrame:
    """A row per component: its measured outcome less the one predicted from its inputs' measured outcomes.

    `spread` is the standard deviation that the model expects. Both are NaN where an outcome or a model is missing.
    This judges a model on runs that have happened; it estimates no effect.
    """
    arm = units.arm.clip(min=0)
    luck = luck_of(fitted, units, arm, units.outcome)
    spread = np.sqrt((luck.spread**2).mean(axis=1))
    result = pd.DataFrame({"residual": units.outcome - luck.mean.mean(axis=1), "spread": spread})
    known = usable_rows(units, fitted.features.composition) & fitted.modelled(fitted.features.codes(units), arm)
    result.loc[~known] = np.nan
    return result
