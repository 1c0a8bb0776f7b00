"""Whether the recommendation on real animals holds for other ranges and seeds, and how it agrees with observers.

    python studies/number_of_states_real.py FOLDER --seeds 5 --largest 8 [--walks]

FOLDER holds the files named below, which are not part of the project. No verdict depends on a larger size, so one
run of fits for each seed serves every range.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd

import movestate as ms
from movestate.hmm.data.table import Table
from movestate.hmm.selection.rule import judge
from movestate.hmm.selection.sizes import fit_sizes
from movestate.hmm.selection.states import States, animals_in

MOVEMENT = ms.HMM({"step": ms.Gamma(), "angle": ms.VonMises()})
TRACKS = [
    *("gannet_video.csv", "elk.csv", "fur_seal.csv", "elephant_seal_trips.csv", "utm_coyote_cougar.csv"),
    *("movebank_fishers.csv.gz", "movebank_oystercatchers.csv.gz", "elephants_temperature.csv"),
]
NOISY_TRACKS = [
    *("argos_wc_ellipse_harbor_seal.csv", "argos_wc_dateline_bearded_seal.csv", "argos_elephant_seals.csv"),
    "argos_gps_turtles.csv.gz",
]
DETECTIONS = ["motus.csv", "motus_jamesbay_2017.csv", "motus_warblers.csv.gz"]


def terns(folder):
    table = pd.read_csv(folder / "terns_observed.csv.gz")
    time = pd.to_datetime(table["DATE_"]) + pd.to_timedelta(table["TSECS"], unit="s")
    return ms.make_steps(ms.read_tracks(table[["ID", "LONGITUDE", "LATITUDE", "Observed_2State"]].assign(time=time)))


def data_sets(folder):
    yield "terns_observed.csv.gz", MOVEMENT, terns(folder)
    for name in ("tinnitus.csv", "lamb.csv"):
        yield name, ms.HMM({"count": ms.Poisson()}), {"count": pd.read_csv(folder / name).iloc[:, -1]}
    dives = ms.HMM({stream: ms.Gamma() for stream in ("dive.dur", "dive.depth", "GR.speed2")})
    yield "pilot_whale_dives.csv", dives, pd.read_csv(folder / "pilot_whale_dives.csv").rename(columns={"ind": "id"})
    for name in TRACKS:
        yield name, MOVEMENT, ms.inspect(folder / name).steps


def answers(model, data, tops, seed):
    """The number of behaviours for the sizes up to each top, with a question mark where it is not settled."""
    table = Table(data)
    verdicts = judge([States.of(fit, animals_in(table)) for fit in fit_sizes(model, table, tops, seed)[0].values()])
    lasts = [verdicts[max(n for n in verdicts if n <= top)] for top in tops]
    return [f"{last.behaviours}{'?' * last.adds_behaviour}" for last in lasts]


def walks(folder, seeds):
    """A comparison of walks ends by itself at the first size that adds no behaviour, so only the seed can matter."""
    print("| File | Behaviours | Sizes tried |\n|---|---|---|")
    for name in NOISY_TRACKS + DETECTIONS:
        fixes = ms.locate(ms.read_detections(folder / name)) if name in DETECTIONS else ms.read_tracks(folder / name)
        choices = [ms.compare_states(ms.ContinuousWalk(), fixes, seed=seed) for seed in range(seeds)]
        found = " ".join(f"{choice.recommended}{'?' * (not choice.settled)}" for choice in choices)
        print(f"| {name} | {found} | {' '.join(str(max(choice.fits)) for choice in choices)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--largest", type=int, default=8)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--walks", action="store_true", help="the Argos and Motus files, with the continuous walk")
    settings = parser.parse_args()
    warnings.simplefilter("ignore", ms.MovestateWarning)
    tops = list(range(4, settings.largest + 1, 2))
    with ms.workers(settings.cores):
        if settings.walks:
            return walks(settings.folder, settings.seeds)
        gannet = ms.inspect(settings.folder / TRACKS[0]).steps.replace({"video": {"diving": None}})
        for steps, column in ((gannet, "video"), (terns(settings.folder), "Observed_2State")):
            choice = ms.compare_states(MOVEMENT, steps)
            best, plain = (ms.validate(fit, column).agreement for fit in (choice.best, choice.fits[2]))
            print(f"{column}: {choice.recommended} behaviours agree on {best:.1%}, and 2 plain states on {plain:.1%}")
        print(f"| File | {' | '.join(f'1 to {top}' for top in tops)} |\n|---|{'---|' * len(tops)}")
        for name, model, data in data_sets(settings.folder):
            by_range = zip(*(answers(model, data, tops, seed) for seed in range(settings.seeds)), strict=True)
            print(f"| {name} | {' | '.join(map(' '.join, by_range))} |", flush=True)


if __name__ == "__main__":
    main()
