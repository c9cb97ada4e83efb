"""What each class's own model gets wrong, apart from the errors that reach it through its inputs."""

import numpy as np
import pandas as pd
import torch

from compcate.arrays import IntArray
from compcate.models.compositional.data.examples import usable_rows
from compcate.models.compositional.fitted import Fitted
from compcate.models.compositional.inference.propagation import propagate
from compcate.models.compositional.threads import one_thread
from compcate.units import Units


def component_residuals(fitted: Fitted, units: Units) -> pd.DataFrame:
    """A row per component: its measured outcome less the one predicted from its inputs' measured outcomes.

    `spread` is the standard deviation that the model expects. Both are NaN where an outcome or a model is missing.
    This judges a model on runs that have happened; it estimates no effect.
    """
    arm = units.arm.clip(min=0)
    rows, measured = fitted.features.rows(units, arm), torch.from_numpy(np.nan_to_num(units.outcome))

    def as_measured(which: IntArray, mean: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
        return measured[which, None, None].expand_as(mean)

    with one_thread():
        step = fitted.stack.prepare(rows)
        mean, variance = propagate(step, fitted.levels(units), fitted.members, 1, as_measured, fitted.lowest)
    result = pd.DataFrame({"residual": units.outcome - mean.mean(1).numpy(), "spread": variance.mean(1).sqrt().numpy()})
    result.loc[~(usable_rows(units, fitted.features.hierarchical) & fitted.modelled(rows.component, arm))] = np.nan
    return result
