"""The cache of compiled kernels, tried on a copy of the package in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import movestate

HELPER = "from movestate.kernels.compiling import part\n\n@part\ndef helper():\n    return {}\n"
KERNEL = """from movestate.kernels.compiling import kernel
from movestate.kernels.helper import helper

@kernel
def answer():
    return helper()
"""


@pytest.fixture
def kernels(tmp_path):
    shutil.copytree(
        Path(movestate.__file__).parent, tmp_path / "movestate", ignore=shutil.ignore_patterns("__pycache__")
    )
    (tmp_path / "movestate/kernels/asking.py").write_text(KERNEL)
    (tmp_path / "movestate/kernels/helper.py").write_text(HELPER.format(1))
    return tmp_path / "movestate/kernels"


def ask(kernels, **settings):
    code = "from movestate.kernels.asking import answer; print(answer(), len(answer.stats.cache_hits))"
    environment = os.environ | {"PYTHONPATH": str(kernels.parents[1]), "NUMBA_CACHE_DIR": ""} | settings
    return subprocess.run([sys.executable, "-B", "-c", code], env=environment, capture_output=True, text=True).stdout


def test_a_kernel_from_installation_is_reused_until_the_processor_or_its_helper_changes(kernels, tmp_path):
    assert ask(kernels, NUMBA_CACHE_DIR=str(tmp_path / "building")) == "1 0\n"
    (tmp_path / "building/movestate").rename(kernels / "built")
    elsewhere = [ask(kernels, NUMBA_CPU_NAME="generic") for _ in range(2)]
    assert [ask(kernels), *elsewhere] == ["1 1\n", "1 0\n", "1 1\n"]
    (kernels / "helper.py").write_text(HELPER.format(2))
    assert ask(kernels) == "2 0\n"


def test_kernels_run_where_no_cache_can_be_written(kernels):
    (blocked := kernels / "__pycache__").touch()
    assert ask(kernels, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "1 0\n"
