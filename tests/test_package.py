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


def test_the_default_model_is_fitted_and_asked_without_loading_torch():
    fit = "CompositionalModel(learner='neural', quick=True).fit(units := Scenario('branching', size=60).study().train)"
    program = f"from compcate import *; import sys; {fit}.predict(units); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
