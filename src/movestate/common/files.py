"""Files that are written whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from movestate.common.errors import MovestateError


@contextmanager
def whole_file(path: str | PathLike[str]) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` once it is finished, so an earlier file is never damaged."""
    try:
        with TemporaryDirectory(dir=Path(path).parent, prefix=".movestate-") as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            draft.replace(path)
    except OSError as error:
        raise MovestateError(f"{path} cannot be written: {error.strerror or error}.") from error
