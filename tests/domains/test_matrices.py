import json

import numpy as np
import pytest

from compcate.domains.matrices import MATRICES, machine
from compcate.domains.matrices.expressions import EXPRESSIONS, OPERATIONS, spaced_sizes, steps
from compcate.domains.matrices.timing import run_steps
from compcate.files import DATA_FOLDER


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_the_timed_steps_compute_the_expression(expression):
    operands = dict(zip("ABCD", np.eye(6) + np.random.default_rng(0).normal(size=(4, 6, 6)) / 10, strict=True))
    functions = {name: function for name, (_, function) in OPERATIONS.items()}
    value, elapsed = run_steps(steps(expression), operands)
    np.testing.assert_allclose(value, eval(expression, functions | operands))
    assert (elapsed > 0).all()


def test_sizes_are_distinct_and_span_the_range():
    assert spaced_sizes(999) == list(range(2, 1001))
    sizes = spaced_sizes(80)
    assert (len(set(sizes)), sizes[0], sizes[-1]) == (80, 2, 1000)


def test_the_recording_has_25_expressions_over_12_operations_in_both_arms():
    runs = MATRICES.sample.runs
    assert (len(runs), len(runs.classes), len(set(runs.ids.str[:3]))) == (2000, 12, 25)
    assert (runs.outcomes("additive") > 0).all(axis=None)
    assert MATRICES.text("e01-n1000") == "A @ B + C  # 1000 x 1000"
    assert json.loads((DATA_FOLDER / "matrices.json").read_text())["disturbed_runs"] == 0


def test_a_run_that_waited_for_a_core_is_repeated_or_else_counted(monkeypatch):
    waits, results = iter([0, 5, 5, 5, 5, 9]), iter("abc")
    monkeypatch.setattr(machine, "_seconds_waited", lambda: next(waits))
    patient, impatient = machine.QuietRuns(60), machine.QuietRuns(0)
    assert (patient.run(results.__next__), patient.disturbed) == ("b", 0)
    assert (impatient.run(results.__next__), impatient.disturbed) == ("c", 1)
