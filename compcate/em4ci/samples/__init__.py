"""Samples of a diagram's variables: read from the tables that people keep, and coded for learning."""

from compcate.em4ci.samples.bins import Bins, bin_count
from compcate.em4ci.samples.coded import EMPTY, MAX_ROWS, MAX_STATES, Samples, group_rows
from compcate.em4ci.samples.columns import Column
from compcate.em4ci.samples.observations import Observations, Reading, SampleSource, read_observations, read_samples

__all__ = [
    "EMPTY",
    "MAX_ROWS",
    "MAX_STATES",
    "Bins",
    "Column",
    "Observations",
    "Reading",
    "SampleSource",
    "Samples",
    "bin_count",
    "group_rows",
    "read_observations",
    "read_samples",
]
