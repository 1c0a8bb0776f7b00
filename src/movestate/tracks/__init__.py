from movestate.tracks.inspection import Inspection, inspect
from movestate.tracks.motus import locate, read_detections, receivers
from movestate.tracks.reading import read_tracks
from movestate.tracks.steps import make_steps
from movestate.tracks.tables import read_table
from movestate.tracks.writing import write_csv

__all__ = [
    "Inspection",
    "inspect",
    "locate",
    "make_steps",
    "read_detections",
    "read_table",
    "read_tracks",
    "receivers",
    "write_csv",
]
