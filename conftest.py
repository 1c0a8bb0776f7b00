"""The examples in docstrings run in an empty folder, with the usual names defined."""

import numpy as np
import pandas as pd
import pytest

import movestate as ms


@pytest.fixture(autouse=True)
def _example_setting(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(ms=ms, np=np, pd=pd)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
