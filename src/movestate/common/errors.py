"""What movestate raises and warns with."""


class MovestateError(ValueError):
    """Something the user can put right. The message names the cause and the remedy."""


class DataError(MovestateError):
    """A file or table that is unreadable, ambiguous, or past a stated limit."""


class ModelError(MovestateError):
    """A model that is ill-specified, or that these data cannot support."""


class MovestateWarning(UserWarning):
    """A result that stands, but needs care."""
