"""The output folder, which gets all of a command's results or none."""

import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from movestate.cli.options import Output
from movestate.cli.terminal import say
from movestate.common.errors import MovestateError

# Those of every command, so that one folder never holds the results of two runs.
_RESULTS = (
    *("report.html", "parameters.csv", "states.csv", "states.geojson", "comparison.csv", "left_out.csv"),
    *("model.json", "model-[0-9]*-state*.json", "track.csv", "track.geojson", "fixes.csv", "posterior.nc"),
    *("budget.csv", "bouts.csv", "distance.csv", "draws.csv", "robustness.csv", "wild_values.csv"),
    *("utilisation.csv", "utilisation.geojson", "utilisation.tif"),
    *(f"{name}.{suffix}" for name in ("states", "track") for suffix in ("parquet", "gpkg")),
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
        with suppress(OSError):
            os.write(2, f"{_SHOW_CURSOR * sys.stderr.isatty()}Stopped. No results were written.\n".encode())
        os._exit(128 + number)

    with holder as draft, _on_interrupt(stop):
        yield Path(draft)
        with _on_interrupt(signal.SIG_IGN):
            written = _publish(Path(draft), out, output.overwrite, inputs)
    say(f"\nWritten to {out}: {', '.join(written)}")
    if "report.html" in written:
        say(f"Open {out / 'report.html'} in a browser.")


def _publish(draft: Path, out: Path, overwrite: bool, inputs: Sequence[Path]) -> list[str]:
    """Swap the results in. If any file cannot be moved, the earlier ones are put back and the new ones kept apart."""
    new, aside = sorted(draft.iterdir()), draft / "earlier"
    try:
        with ExitStack() as undo:
            out.mkdir(parents=True, exist_ok=True)
            aside.mkdir()
            # Asked again, since another run may have finished first.
            moves = [(path, aside) for path in _earlier_results(out, overwrite, inputs)] + [(path, out) for path in new]
            for path, folder in moves:
                undo.callback(path.replace(folder / path.name).replace, path)
            undo.pop_all()
    except (OSError, MovestateError) as error:
        kept = Path(mkdtemp(prefix="new-results-", dir=draft.parent))
        for path in new:
            path.replace(kept / path.name)
        cause = f"{error.filename} cannot be replaced ({error.strerror})." if isinstance(error, OSError) else error
        raise MovestateError(
            f"{cause} The earlier results are as they were, and the new ones are in {kept}."
        ) from error
    return [path.name for path in new]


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
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored stays so, as under nohup.
    before = {
        number: signal.signal(number, handler) for number in numbers if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
