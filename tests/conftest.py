import importlib

import mujoco
import pytest
from helpers import ALGORITHMS, TINY

mujoco.set_mju_user_warning(lambda text: None)  # or else HalfCheetah leaves a log in the checkout


@pytest.fixture(params=ALGORITHMS)
def script(request):
    return importlib.import_module(f"{request.param}_continuous")


@pytest.fixture
def run_dir(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def make_args(script, run_dir):
    """Args for a run of a fraction of a second."""
    return lambda **changes: script.Args(**{**TINY, "run_dir": run_dir, **changes})


@pytest.fixture
def train(script, make_args):
    return lambda **changes: script.train(make_args(**changes))
