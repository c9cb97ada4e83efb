"""A stranger's model file, opened and used in a process of its own.

A model file holds no code, but its numbers steer compiled libraries. One that was made to crash, to hang or to fill
the memory ends only that process. The request goes in as a pickle; the answer comes back as JSON and Parquet.
"""

import base64
import contextlib
import io
import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from compcate.errors import CompcateError, InputError, LimitError
from compcate.io.files import Upload
from compcate.models import load_model
from compcate.models.choice import Better
from compcate.models.estimator import Interval
from compcate.models.storage import About
from compcate.units import CompositionLike, Units

MAX_SECONDS = 180
MAX_MEMORY = 4_000_000_000


@dataclass(frozen=True)
class Among:
    """What is asked of a model with more than two arms: one pair's effects, and with `better` each unit's best arm."""

    control: str | int = 0
    treated: str | int = 1
    better: Better | None = None
    costs: tuple[tuple[str, float], ...] = ()


FIRST_PAIR = Among()


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model file says of itself, and of the units if it was given any."""

    composition: CompositionLike
    arm_labels: tuple[str, ...]
    predictions: pd.DataFrame | None
    components: pd.DataFrame | None  # None for a unitary model
    about: About
    description: str  # what was chosen for each class; "" for a unitary model
    set_aside: list[str]  # the training rows that were not believed; only from a model that was fitted in this process
    choices: pd.DataFrame | None = None  # what `best_arm` gives, if it was asked for

    @classmethod
    def of(cls, model: Any, units: Units | None, interval: Interval = "mean", among: Among = FIRST_PAIR) -> "Answers":
        """Asked in this process."""
        predictions = components = choices = None
        if units is not None:
            pair = {"control": among.control, "treated": among.treated}
            predictions = model.predict(units, interval, **pair)
            if hasattr(model, "component_effects"):
                components = model.component_effects(units, interval, **pair)
            choices = model.best_arm(units, among.better, dict(among.costs)) if among.better else None
        description, set_aside = getattr(model, "describe", str)(), list(getattr(model, "set_aside_", ()))
        return cls(
            model.composition, model.arm_labels, predictions, components, model.about_, description, set_aside, choices
        )


def predict_apart(
    model: Upload,
    units: Units | None,
    interval: Interval = "mean",
    pulse: Callable[[], None] = lambda: None,
    seconds: float = MAX_SECONDS,
    among: Among = FIRST_PAIR,
) -> Answers:
    """`pulse` is called a few times a second, and an exception from it ends the process."""
    request, deadline = pickle.dumps((model, units, interval, among)), time.monotonic() + seconds
    with (
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        ) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        try:
            exchange = pool.submit(process.communicate, request)
            while not wait([exchange], timeout=0.2).done:
                pulse()
                if time.monotonic() > deadline:
                    raise LimitError(
                        f"{model.name}: gave no answer within the limit of {seconds:g} seconds. "
                        "For a large table, use `compcate predict`."
                    )
        finally:
            process.kill()
    try:
        answer = json.loads(exchange.result()[0])
    except ValueError:
        raise InputError(
            f"{model.name}: is damaged, or needs more than the limit of {MAX_MEMORY / 1e9:g} GB of memory."
        ) from None
    if "error" in answer:
        raise InputError(answer["error"])
    predictions, components, choices = (
        text and pd.read_parquet(io.BytesIO(base64.b64decode(text))) for text in answer["tables"]
    )
    return Answers(
        answer["composition"],
        tuple(answer["arm_labels"]),
        predictions,
        components,
        About(**answer["about"]),
        answer["description"],
        [],
        choices,
    )


def _answer(file: Upload, units: Units | None, interval: Interval, among: Among) -> dict[str, Any]:
    answers = Answers.of(load_model(file), units, interval, among)
    tables = (answers.predictions, answers.components, answers.choices)
    return {
        "composition": answers.composition,
        "arm_labels": answers.arm_labels,
        "about": asdict(answers.about),
        "description": answers.description,
        "tables": [None if table is None else base64.b64encode(table.to_parquet()).decode() for table in tables],
    }


def _serve() -> None:
    if sys.platform != "win32":
        import resource

        # The limit on time also ends a process whose server has gone.
        for kind, most in (("DATA", MAX_MEMORY), ("CPU", MAX_SECONDS), ("CORE", 0)):
            with contextlib.suppress(ValueError, OSError):  # a stricter limit is in force
                resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (most, most))
    with os.fdopen(os.dup(1), "w") as reply:
        os.dup2(2, 1)  # libraries print
        try:
            answer = _answer(*pickle.load(sys.stdin.buffer))
        except CompcateError as error:
            answer = {"error": str(error)}
        json.dump(answer, reply)


if __name__ == "__main__":
    _serve()
