"""What the commands print."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from movestate.common.errors import MovestateWarning

heard: list[str] = []
"""movestate's warnings so far in this command, for its report."""


def say(text: str, *, error: bool = False) -> None:
    """Print text that may come from a file, so neither its control codes nor its alphabet can upset a terminal."""
    stream = sys.stderr if error else sys.stdout
    shown = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    encoding = stream.encoding or "utf-8"
    try:
        print(shown.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
    except OSError:
        # Nobody is reading any more, as after `| head`. The results are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def note(text: str) -> None:
    say(f"Note: {text}", error=True)


@contextmanager
def listening() -> Iterator[None]:
    """Show each warning once, as a sentence with no file and line."""

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if str(message) not in heard:
            note(str(message))
            if issubclass(category, MovestateWarning):
                heard.append(str(message))

    heard.clear()
    with warnings.catch_warnings(action="always", category=MovestateWarning):
        warnings.showwarning = show
        yield
