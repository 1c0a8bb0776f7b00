"""movestate beside each peer that is installed, on the same data and start, and on one core.

python benchmarks/run.py [python] [r] [--data FOLDER]
"""

import argparse
import os
from importlib import import_module
from pathlib import Path

SECTIONS = {"python": "against_python", "r": "against_r"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--data", type=Path, help="the folder of two_state_track.csv and walk_simulated.csv")
    parser.add_argument("--all-peers", action="store_true", help="run the slower R packages on 100,000 rows too")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # Before any library counts the cores. The peers' processes inherit it.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    from timing import HEADER, Skipped

    print(HEADER)
    skipped = set()
    for section in options.sections or SECTIONS:
        for comparison in import_module(SECTIONS[section]).comparisons(options):
            try:
                comparison()
            except Skipped as peer:
                skipped.add(str(peer))
    print(f"\nSkipped: {', '.join(sorted(skipped)) or 'none'}")


if __name__ == "__main__":
    main()
