"""Many fits: error against one setting, kept on disk, run here or on a cluster."""

from compcate.experiments.sweeps.sweep import ACCESS_MODELS, AXES, Axis, Sweep, points_table, run_sweep, summarise

__all__ = ["ACCESS_MODELS", "AXES", "Axis", "Sweep", "points_table", "run_sweep", "summarise"]
