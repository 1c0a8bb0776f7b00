"""Compiles the kernels of the usual analyses while pip builds the package, so that the first run need not.

A kernel is used only on the processor, Python and Numba that it was compiled for, and any that is missing is compiled
on first use. So the wheel works anywhere, and so does one built with HATCH_BUILD_NO_HOOKS=1, which skips this.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Each list runs in a process of its own, side by side.
REHEARSALS = (
    [["demo"]],
    [["fit", "tracks.csv", "--model", "continuous"], ["track", "tracks.csv"]],
)
SCRIPT = """
import pathlib, sys
from contextlib import suppress
sys.path.insert(0, {source!r})
from movestate.cli import example, main

example.write_tracks(pathlib.Path("tracks.csv"), seed=1)
for number, arguments in enumerate({commands}):
    with suppress(SystemExit):
        main([*arguments, "--out", str(number), "--cores", "1"])
"""


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        self.scratch = TemporaryDirectory()
        if version == "editable":
            return
        environment = os.environ | {"NUMBA_CACHE_DIR": self.scratch.name}
        processes = []
        for number, commands in enumerate(REHEARSALS):
            (folder := Path(self.scratch.name, str(number))).mkdir()
            # pip takes an editable installation's folder off the path, even from PYTHONPATH.
            script = SCRIPT.format(commands=commands, source=str(Path(self.root, "src")))
            processes.append(subprocess.Popen([sys.executable, "-c", script], cwd=folder, env=environment))
        for process in processes:
            process.wait()
        for kernel in Path(self.scratch.name, "movestate").glob("*.nbc"):
            build_data["force_include"][str(kernel)] = f"movestate/kernels/built/{kernel.name}"

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()
