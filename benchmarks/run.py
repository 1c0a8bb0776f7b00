"""movestate beside each peer that is installed, on the same data and start, and on one core.

python benchmarks/run.py [python] [r] [walk] [reading] [--data FOLDER]
"""

import argparse
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

SECTIONS = {"python": "against_python", "r": "against_r"}
SCRIPTS = ("walk", "reading")


def run_script(name, *arguments):
    subprocess.run([sys.executable, Path(__file__).with_name(name), *arguments], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join([*SECTIONS, *SCRIPTS])}; by default all")
    parser.add_argument("--data", type=Path, help="the folder of two_state_track.csv and walk_simulated.csv")
    parser.add_argument("--all-peers", action="store_true", help="run the slower R packages on 100,000 rows too")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # Before any library counts the cores. The peers' processes inherit it.
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(cores)])
    from timing import HEADER, Skipped

    print(HEADER)
    skipped = set()
    chosen = options.sections or [*SECTIONS, *SCRIPTS]
    for section in filter(SECTIONS.get, chosen):
        for comparison in import_module(SECTIONS[section]).comparisons(options):
            try:
                comparison()
            except Skipped as peer:
                skipped.add(str(peer))
    print(flush=True)
    if "walk" in chosen and options.data is None:
        skipped.add("Stan (give --data)")
    elif "walk" in chosen:
        run_script("walk.py", options.data / "walk_simulated.csv")
    if "reading" in chosen:
        # It reports CPU time beside wall time, so it may have every core.
        os.sched_setaffinity(0, cores)
        run_script("reading.py")
    print(f"\nSkipped: {', '.join(sorted(skipped)) or 'none'}")


if __name__ == "__main__":
    main()
