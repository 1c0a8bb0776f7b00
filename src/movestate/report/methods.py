"""What was done, from the file to the fit, in a form for a paper."""

import dataclasses
import platform
from collections.abc import Mapping
from datetime import timedelta
from importlib.metadata import version
from typing import Any

import numpy as np

from movestate import __version__
from movestate.common.durations import format_interval
from movestate.common.wording import joined
from movestate.families import Family
from movestate.report.blocks import Block, bullets, passage, table
from movestate.report.portrait import Portrait, Request
from movestate.report.wording import tried

_REFERENCES = {
    "Zucchini et al. 2016": "Zucchini, W., MacDonald, I. L. and Langrock, R. (2016). Hidden Markov Models for Time "
    "Series: An Introduction Using R, 2nd edition. Chapman and Hall/CRC.",
    "Langrock et al. 2012": "Langrock, R., King, R., Matthiopoulos, J., Thomas, L., Fortin, D. and Morales, J. M. "
    "(2012). Flexible and practical modeling of animal telemetry data: hidden Markov models and extensions. "
    "Ecology 93, 2336–2342.",
    "Johnson et al. 2008": "Johnson, D. S., London, J. M., Lea, M.-A. and Durban, J. W. (2008). Continuous-time "
    "correlated random walk model for animal telemetry data. Ecology 89, 1208–1215.",
    "Michelot and Blackwell 2019": "Michelot, T. and Blackwell, P. G. (2019). State-switching continuous-time "
    "correlated random walks. Methods in Ecology and Evolution 10, 637–649.",
    "Jonsen et al. 2005": "Jonsen, I. D., Mills Flemming, J. and Myers, R. A. (2005). Robust state-space modeling of "
    "animal movement data. Ecology 86, 2874–2880.",
    "Vehtari et al. 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. and Bürkner, P.-C. (2021). "
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of MCMC. "
    "Bayesian Analysis 16, 667–718.",
}
_HEADINGS = {"id": "Animal", "first": "First (UTC)", "last": "Last (UTC)", "lon": "Longitude", "lat": "Latitude"}
_ROLES = {"id": "the animal", "time": "the time", "lon": "longitude", "lat": "latitude"}


def data_blocks(request: Request, portrait: Portrait) -> list[Block]:
    found = request.inspection
    sentences = list(dict.fromkeys([*(found.notes if found else ()), *request.notes, *portrait.notes]))
    if found and found.columns:
        roles = joined(
            [f"“{name}” as {_ROLES.get(role, role.replace('_', ' '))}" for role, name in found.columns.items()]
        )
        sentences = [f"Columns were read as follows: {roles}.", *sentences]
    blocks = [bullets(sentences)] if sentences else []
    for k, (title, frame) in enumerate(found.tables().items() if found else ()):
        cells = frame.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ").capitalize()))
        blocks.append(
            table(
                cells.replace({True: "yes", False: ""}) if "chosen" in frame else cells,
                title,
                numbers=frame,
                folded=k > 0 or len(frame) > 12,
            )
        )
    return blocks


def method_blocks(request: Request, portrait: Portrait, sizes: list[int], result: Any) -> list[Block]:
    seed, found = result.seed, request.inspection
    sentences = dict.fromkeys([*(found.methods if found else ()), *request.notes, *portrait.notes])
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Numba", "pandas"))
    parts = [f"We analysed {portrait.extent}.", *sentences, portrait.methods]
    if uncited := [source for source in portrait.sources if source not in portrait.methods]:
        parts.append(f"The model follows {joined([f'{each[:-4]}({each[-4:]})' for each in uncited])}.")
    if len(sizes) > 1:
        parts.append(f"The number of states was chosen from {tried(sizes)} by movestate's compare_states.")
    parts.append(
        f"The analysis used movestate {__version__} (Python {platform.python_version()}, {libraries}), "
        + ("with no fixed seed." if seed is None else f"with seed {seed}.")
    )
    paragraph = " ".join(parts)
    cited = [full for short, full in _REFERENCES.items() if short in portrait.sources or short in paragraph]
    call = (
        f"ms.compare_states(model, data, n_states={sizes}, seed={seed})"
        if sizes
        else portrait.call or f"model.fit(data, seed={seed})"
    )
    preparation = request.preparation or "# `data` is the table that the model was given."
    model = getattr(result, "inner", result).model
    if sizes and model.n_states != result.n_states:
        model = dataclasses.replace(model, n_states=result.n_states, state_names=result.state_names)
    python = f"import movestate as ms\n\n{preparation}\nmodel = {_python(model)}\nresult = {call}"
    return [
        passage(paragraph, "A paragraph to adapt for your paper"),
        passage("\n".join(sorted(cited)), "References"),
        *([passage(request.command, "The command that repeats the analysis", is_code=True)] if request.command else []),
        passage(python, "The Python that repeats the analysis", is_code=True),
    ]


def _python(value: Any) -> str:
    """The call that makes a model, without the options that are at their defaults."""
    if dataclasses.is_dataclass(value):
        given = {
            each.name: getattr(value, each.name)
            for each in dataclasses.fields(value)
            if each.name == "n_states" or repr(getattr(value, each.name)) not in (repr(each.default), "[]")
        }
        return f"ms.{type(value).__name__}({', '.join(f'{name}={_python(each)}' for name, each in given.items())})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_python(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    if isinstance(value, timedelta):
        return repr(format_interval(value))
    if isinstance(value, np.ndarray | np.generic):
        return _python(value.tolist())
    return f"ms.{value!r}" if isinstance(value, Family) else 'float("inf")' if repr(value) == "inf" else repr(value)
