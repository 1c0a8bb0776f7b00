"""Hidden behavioural states from animal tracks and time series, with honest uncertainty."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that `movestate --help` does not wait for pandas and Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
