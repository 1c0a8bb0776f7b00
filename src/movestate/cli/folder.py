"""The output folder, which gets all of a command's results or none."""

import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from movestate.cli.options import Output
from movestate.cli.terminal import say
from movestate.common.errors import MovestateError

# Those of every command, so that one folder never holds the results of two runs.
_RESULTS = (
    *("report.html", "parameters.csv", "states.csv", "states.geojson", "comparison.csv", "left_out.csv"),
    *("model.json", "model-[0-9]*-state*.json", "track.csv", "track.geojson", "fixes.csv", "posterior.nc"),
)
_SHOW_CURSOR = "\x1b[?25h\n"


@contextmanager
def results_folder(output: Output, inputs: Sequence[Path]) -> Iterator[Path]:
    """Yield a draft folder, whose files move to `--out` once the work has succeeded."""
    out = output.out.expanduser()
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists() or path.is_symlink())
    if not nearest.is_dir():
        raise MovestateError(f"--out must be a folder, but {nearest} is not one.")
    _earlier_results(out, output.overwrite, inputs)
    try:
        holder = TemporaryDirectory(prefix=".movestate-", dir=nearest)
    except OSError as error:
        raise MovestateError(f"Results cannot be written in {nearest}: {error.strerror}.") from error

    def stop(number: int, _: Any) -> None:
        # Leaving at once spares the wait for a compilation or a long kernel on another thread.
        shutil.rmtree(holder.name, ignore_errors=True)
        os.write(2, f"{_SHOW_CURSOR * sys.stderr.isatty()}Stopped. No results were written.\n".encode())
        os._exit(128 + number)

    with holder as draft, _on_interrupt(stop):
        yield Path(draft)
        with _on_interrupt(signal.SIG_IGN):
            out.mkdir(parents=True, exist_ok=True)
            # Asked again, since another run may have finished first.
            for earlier in _earlier_results(out, output.overwrite, inputs):
                earlier.unlink()
            written = [path.replace(out / path.name).name for path in sorted(Path(draft).iterdir())]
    say(f"\nWritten to {out}: {', '.join(written)}")
    if "report.html" in written:
        say(f"Open {out / 'report.html'} in a browser.")


def _earlier_results(out: Path, overwrite: bool, inputs: Sequence[Path]) -> list[Path]:
    found = [path for name in _RESULTS for path in out.glob(name)]
    for path in found:
        if path.resolve() in [each.resolve() for each in inputs] or path.is_dir():
            raise MovestateError(f"The results would replace {path}. Choose another --out.")
    if found and not overwrite:
        raise MovestateError(
            f"{out} already holds results ({found[0].name}). Choose another --out, or add --overwrite."
        )
    return found


@contextmanager
def _on_interrupt(handler: Any) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
