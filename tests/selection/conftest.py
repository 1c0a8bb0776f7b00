import importlib.util
from pathlib import Path

import pandas as pd
import pytest

import movestate as ms


@pytest.fixture(scope="session")
def study():
    """The study's simulators, which use NumPy alone."""
    path = Path(__file__).resolve().parents[2] / "studies" / "number_of_states.py"
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def published(shared):
    """The comparison on the track whose table is published."""
    model = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises(mean=0)})
    return ms.compare_states(model, pd.read_csv(shared / "data" / "two_state_track.csv"))
