"""The work of `movestate fit` and `movestate decode`."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import movestate as ms
from movestate.cli import parsing
from movestate.cli.options import ChainOptions, Naming
from movestate.cli.terminal import note, say
from movestate.cli.writing import Run, require_columns
from movestate.common.durations import format_interval, parse_interval
from movestate.common.errors import DataError, MovestateError
from movestate.common.jobs import run_jobs
from movestate.common.wording import counted, listed
from movestate.formula import Formula
from movestate.formula.expressions import lag_of
from movestate.hmm.data.table import Table
from movestate.plot.sources import interval_of, with_data
from movestate.tracks import Inspection

_LEVEL = 0.95
_MOVEMENT = {"step": "step:gamma", "angle": "angle:vonmises"}
_OF_STEPS = ("interval", "tolerance", "keep_spikes")


@dataclass
class Request:
    """The options that describe the model, as they were typed."""

    model: str | None = None
    states: str | None = None
    transitions: str = "~ 1"
    chain: ChainOptions = field(default_factory=ChainOptions)
    naming: Naming = field(default_factory=Naming)
    units: list[str] | None = None
    geojson: bool = False
    robustness: bool = False

    @property
    def sizes(self) -> list[int] | None:
        names = self.naming.state_names
        return parsing.sizes(self.states) if self.states else [len(names)] if names else None

    def hmm(self) -> ms.HMM:
        chain, sizes, initial = self.chain, self.sizes or [1, 4], parsing.initial(self.chain.initial or "stationary")
        if len(sizes) > 1 and (
            chain.forbid or chain.known_states or chain.move or chain.dwell or not isinstance(initial, str)
        ):
            raise MovestateError("These options need one number of states, so say which, as in --states 3.")
        return ms.HMM(
            parsing.streams(chain.stream or list(_MOVEMENT.values())),
            len(self.naming.state_names or ()) or sizes[-1],
            transitions=parsing.move_formulas(
                chain.move, self.transitions, sizes[-1], parsing.moves(chain.forbid or ())
            ),
            initial=initial,
            forbidden=parsing.moves(chain.forbid or ()),
            known_states=chain.known_states,
            keep_wild=chain.keep_wild,
            dwell=parsing.family(chain.dwell, "--dwell takes poisson or negativebinomial") if chain.dwell else None,
            time=chain.clock,
            state_names=self.naming.state_names,
        )


def fit(run: Run, request: Request) -> None:
    request.naming.require_count(request.sizes)
    # Mistyped options are refused before any reading.
    model, units = request.hmm(), parsing.units(request.units or ())
    names_columns = any([request.chain.stream, model.covariates(), model.known_states, request.naming.labels])
    found = run.source.inspect(other_columns=names_columns, **({"as_given": True} if request.chain.clock else {}))
    is_walk, why = _choose_model(run, request, found)
    for sentence in why:
        say(sentence)
    if is_walk:
        data = run.source.fixes(keep_failed=True)
        require_columns(data, request.naming, request.geojson)
        names = request.naming.state_names
        walk = ms.ContinuousWalk(
            len(names or ()) or max(request.sizes or [2]),
            transitions=request.transitions,
            state_names=names,
            max_gap=run.source.options.get("max_gap"),
        )
        result = ms.compare_states(walk, data, request.sizes, run.seed)
    else:
        data = _rows(run, found)
        require_columns(data, request.naming, request.geojson)
        if not request.chain.stream and not set(_MOVEMENT) <= set(data):
            raise DataError(
                f"No coordinates, nor `step` and `angle`, were found among {listed(data, 40)}. Name the coordinates "
                "with --x COLUMN --y COLUMN, or what to model with --stream COLUMN:FAMILY, such as count:poisson."
            )
        result = (
            model.fit(data, seed=run.seed) if model.dwell else ms.compare_states(model, data, request.sizes, run.seed)
        )
    best = getattr(result, "best", result)
    is_comparison = result is not best and len(result.table) > 1
    say(f"\n{result!r}\n\n{best!r}" if is_comparison else f"\n{best!r}")
    best.save(run.out / "model.json")
    run.write(ms.compare_fits([best]) if result is best else result.table, "comparison")
    for size, each in result.fits.items() if is_comparison else ():
        each.save(run.out / f"model-{counted(size, 'state').replace(' ', '-')}.json")
    if request.robustness and result is not best:
        run.write(result.robustness(seed=run.seed), "robustness")
    parts = run.write_stays(best, data)
    # The decoded table is the largest, so it comes after all that can do without it.
    decoded = _decoded(best, None)
    parts |= {} if is_walk else {"inspection": found, "table": decoded}
    states = partial(_write_states, run, best, None, decoded, parts.get("inspection"), geojson=request.geojson)
    report = partial(run.write_report, result, data, request.naming, why, units=units, **parts)
    if is_walk:
        states()
        report()
    else:
        # The report of an HMM keeps only one core busy.
        run_jobs(lambda _, stage: stage(), None, [states, report], local=True)


def decode(run: Run, model: Path, *, past_only: bool, geojson: bool) -> None:
    fitted, found = ms.load(model), None
    if isinstance(fitted, ms.Posterior):
        raise MovestateError("A switching walk belongs to the fixes that it was fitted to. Use `movestate track`.")
    if isinstance(fitted, ms.ContinuousFit):
        if past_only:
            raise MovestateError("--past-only is for models of steps and series, and this is a continuous walk.")
        data = run.source.fixes(keep_failed=True)
    else:
        found, interval = run.source.inspect(**({"as_given": True} if fitted.model.time else {})), interval_of(fitted)
        if interval and found.interval and found.interval != parse_interval(interval):
            found = run.source.inspect(interval=interval)
        data = _rows(run, found)
        if interval and "time" not in data:
            note(f"These rows have no times, so they are taken to be {interval} apart, as the model's were.")
    require_columns(data, Naming(), geojson)
    decoded = _decoded(fitted, data, past_only=past_only)
    _write_states(run, fitted, data, decoded, found, geojson=geojson)
    shares = decoded["state"].value_counts(normalize=True).sort_index()
    say("Rows decoded as " + ", ".join(f"state {state}: {share:.0%}" for state, share in shares.items()))


def _choose_model(run: Run, request: Request, found: Inspection) -> tuple[bool, list[str]]:
    """Whether it is the continuous walk, and why."""
    options = run.source.options
    of_steps = [*request.chain.given(), *(name for name in _OF_STEPS if options.get(name))]
    formula = Formula(request.transitions)
    is_penalised = any(factor.kind in ("s", "re") for factor in formula.factors)
    needs_steps = is_penalised or any(lag_of(column)[0] in _MOVEMENT for column in formula.columns)
    if found.kind == "motus":
        raise DataError(
            "These are Motus detections, whose steps and turns would be mostly noise. Use `movestate track`."
        )
    if request.model == "continuous":
        if of_steps:
            raise MovestateError(
                f"--{of_steps[0].replace('_', '-')} is for --model steps, not for the continuous walk."
            )
        if found.tracks is None:
            raise DataError(
                "The continuous walk needs coordinates. For a series at uneven times, use --clock continuous."
            )
        return True, []
    if found.tracks is None or found.suitability is None:
        return False, []
    if request.model is None and not (of_steps or needs_steps):
        chosen = (
            "a hidden Markov model of steps and turns" if found.suitability else "the continuous walk, on every fix"
        )
        return not found.suitability, [f"{found.suitability.reason} The model is therefore {chosen}."]
    if not found.suitability and not options.get("interval") and found.kind == "gps":
        # Steps that would be a small, biased part of the tracks are refused here as they are in Python.
        stepping = {name: options[name] for name in ("tolerance", "max_gap", "keep_spikes") if name in options}
        with warnings.catch_warnings(action="ignore", category=ms.MovestateWarning):
            ms.make_steps(found.tracks, crs="planar" if "x" in found.tracks else None, **stepping)
    return False, []


def _rows(run: Run, found: Inspection) -> pd.DataFrame:
    """The table for an HMM, once the user has been told what it holds."""
    if found.steps is None or found.kind == "argos":
        what = "Motus detections" if found.kind == "motus" else "fixes with large errors, as from Argos"
        raise DataError(f"These are {what}, whose steps and turns would be mostly noise. Use `movestate track`.")
    data = run.source.rows(found)
    every = f", one every {format_interval(found.interval)}" if found.interval else ""
    animals = f" of {counted(data['id'].nunique(), 'animal')}" if "id" in data else ""
    say(f"Using {counted(len(data), 'row')}{animals}{every}.")
    return data


def _decoded(fitted: Any, data: Any, *, past_only: bool = False) -> pd.DataFrame:
    if not isinstance(fitted, ms.Fit):
        return fitted.decode(data, level=_LEVEL)
    given = fitted.data if data is None else Table(data, as_given=True).given
    return with_data(fitted, fitted.decode(data, level=_LEVEL, past_only=past_only), given)


def _write_states(
    run: Run, fitted: Any, data: Any, decoded: pd.DataFrame, found: Inspection | None, *, geojson: bool
) -> None:
    if isinstance(fitted, ms.Fit) and len(wild := fitted.wild_values(data)):
        run.write(wild, "wild_values")
    run.write(decoded, "states")
    if found is not None and len(found.left_out):
        run.write(found.left_out, "left_out")
    if geojson:
        ms.write_geojson(decoded, run.out / "states.geojson")
