"""Hidden behavioural states from animal tracks and time series, with honest uncertainty."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `movestate --help` does not wait for pandas and Numba.
_HOMES = {
    "errors": ["MovestateError", "DataError", "ModelError", "MovestateWarning"],
    "jobs": ["workers"],
    "tracks": ["read_tracks", "make_steps", "inspect", "read_detections", "locate"],
    "families": [
        "Family",
        "Bernoulli",
        "Beta",
        "Categorical",
        "Exponential",
        "Gamma",
        "LogNormal",
        "MultivariateNormal",
        "NegativeBinomial",
        "Normal",
        "Poisson",
        "StudentT",
        "VonMises",
        "Weibull",
        "WrappedCauchy",
    ],
    "hmm": ["HMM", "Fit", "Bootstrap", "Choice", "compare_states", "compare_fits", "load"],
    "walk": ["SwitchingWalk", "Posterior"],
    "report": ["write_report", "write_geojson"],
}
__all__ = ["plot"]
__all__ += [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("movestate.plot")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"movestate.{home}"), name)
    raise AttributeError(f"module 'movestate' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
