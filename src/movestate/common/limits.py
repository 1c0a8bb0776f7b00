"""The sizes past which input is refused rather than left to exhaust memory."""

from movestate.common.errors import DataError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 5_000
MAX_BYTES = 8_000_000_000


def check_limit(size: int, limit: int, what: str, remedy: str) -> None:
    if size > limit:
        raise DataError(f"{what}: {size:,} is past the limit of {limit:,}. {remedy}")
