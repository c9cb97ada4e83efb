import subprocess
import sys

import pytest

import compcate


def test_every_public_name_exists():
    assert [getattr(compcate, name).__name__ for name in compcate.__all__] == compcate.__all__


@pytest.mark.parametrize("arguments", [["-c", "import compcate"], ["-m", "compcate", "--help"]])
def test_importing_and_asking_for_help_load_neither_torch_nor_econml(arguments):
    run = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "compcate" in loaded
    assert not loaded & {"torch", "econml"}


def test_measured_components_are_learned_and_predicted_without_loading_torch():
    program = """
import sys, compcate, compcate.experiments
units = compcate.experiments.Scenario("branching", size=60).study().train
for learner in ("auto", "neural"):
    compcate.CompositionalModel(learner=learner).fit(units).predict(units)
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
