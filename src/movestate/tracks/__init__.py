from movestate.io.tables import read_table
from movestate.io.writing import write_csv, write_table
from movestate.tracks.inspection import Inspection, inspect
from movestate.tracks.motus import locate, read_detections, receivers
from movestate.tracks.reading import read_tracks
from movestate.tracks.steps.making import make_steps, steps_suit

__all__ = [
    "Inspection",
    "inspect",
    "locate",
    "make_steps",
    "read_detections",
    "read_table",
    "read_tracks",
    "receivers",
    "steps_suit",
    "write_csv",
    "write_table",
]
