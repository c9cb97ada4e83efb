"""A recording on disk: a units table, and beside it the truth and how it was made.

The truth has its own file, so that a model fitted on the units table cannot take it for a covariate.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compcate import __version__
from compcate.domains.base import Sample
from compcate.errors import InputError
from compcate.io.files import write_bytes
from compcate.io.tables import read_table, write_table
from compcate.units import read_units, write_units

FORMAT = 1
_KEYS = ["unit_id", "node_id", "treatment"]


def truth_path(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-truth")


def write_truth(sample: Sample, path: Path) -> None:
    """Each component's true outcome under each arm, in the order of the units table's rows."""
    write_table(sample.truth.to_pandas()[[*_KEYS, "outcome"]].rename(columns={"outcome": "true_outcome"}), path)


def write_recording(sample: Sample, path: Path, about: Mapping[str, Any]) -> None:
    write_units(sample.runs, path)
    if sample.truth is not sample.runs:
        write_truth(sample, truth_path(path))
    write_about(path, len(sample.runs), about)


def write_about(path: Path, units: int, about: Mapping[str, Any]) -> None:
    """How the recording at `path` was made."""
    described = {"format": FORMAT, "compcate": __version__, "units": units, **about}
    write_bytes(path.with_suffix(".json"), (json.dumps(described, indent=2) + "\n").encode())


def read_recording(path: Path) -> Sample:
    """A recording that has a truth file."""
    runs, truth = read_units(path), read_table(truth_path(path))
    if truth.text("node_id").tolist() != runs.node_id.tolist():
        raise InputError(f"{truth.name}: does not belong to {path.name}. Make both with `compcate simulate --record`.")
    return Sample(runs, replace(runs, outcome=truth.numbers("true_outcome")))
