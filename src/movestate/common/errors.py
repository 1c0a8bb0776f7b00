"""What movestate raises and warns with."""


class MovestateError(ValueError):
    """Something the user can put right. The message names the cause and the remedy.

    >>> try:
    ...     ms.read_tracks("no such file.csv")
    ... except ms.MovestateError:
    ...     print("Skipped")
    Skipped
    """


class DataError(MovestateError):
    """A file or table that is unreadable, ambiguous, or past a stated limit.

    >>> try:
    ...     ms.read_tracks(pd.DataFrame({"count": [1, 2, 3]}))
    ... except ms.DataError:
    ...     print("No coordinates")
    No coordinates
    """


class ModelError(MovestateError):
    """A model that is ill-specified, or that these data cannot support.

    >>> try:
    ...     ms.HMM({"count": ms.Poisson()}, n_states=0)
    ... except ms.ModelError:
    ...     print("Too few states")
    Too few states
    """


class MovestateWarning(UserWarning):
    """A result that stands, but needs care.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=ms.MovestateWarning):
    ...     len(ms.read_tracks(pd.DataFrame({"time": ["2024-05-01", "2024-05-02"], "lon": [5.1, None], "lat": 52.1})))
    1
    """
