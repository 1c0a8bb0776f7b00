import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and other software's answers, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the reference data in ../shared are absent")
    return SHARED


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("MOVESTATE_FORBID_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
