"""The sizes past which input is refused rather than left to exhaust memory."""

from movestate.common.errors import DataError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_BYTES = 8_000_000_000
MAX_FILES = 20_000
MAX_CELLS = 100_000_000
# XML, JSON and R data take many times their size in memory.
MAX_MARKUP_BYTES = 500_000_000
MAX_MARKUP_DEPTH = 100
# Tables pack to about a tenth of their size. Past the first so many bytes, an archive may unpack to this multiple.
ALWAYS_UNPACKED, MAX_PACKING = 100_000_000, 200
MAX_NESTING = 4


def check_limit(size: int, limit: int, what: str, remedy: str) -> None:
    if size > limit:
        raise DataError(f"{what}: {size:,} is past the limit of {limit:,}. {remedy}")
