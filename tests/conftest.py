import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["COMPCATE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["COMPCATE_PROGRESS"] = "0"  # so that what a command says does not depend on the machine's speed
