"""What a reader of a result should know, as records. Displays choose by `kind`, and never read the sentence."""

from typing import NamedTuple


class Finding(NamedTuple):
    kind: str
    """A fixed key, such as "not_converged"."""
    sentence: str
    is_doubt: bool = False
    """Whether it is a reason not to rely on the result."""
    advice: str = ""
    """What to do about it."""

    def __str__(self) -> str:
        return f"{self.sentence} {self.advice}".strip()
