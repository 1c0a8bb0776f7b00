"""Libraries that only some users need."""

from importlib import import_module
from typing import Any

from movestate.common.errors import MovestateError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module of one of the package's extras, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MovestateError(
            f'{purpose} needs {module}. In the folder of movestate, run: pip install ".[{extra}]"'
        ) from error
