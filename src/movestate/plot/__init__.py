"""Figures fit for a paper. Each function returns a Matplotlib figure whose `table` holds the numbers it shows."""

from movestate.plot.checks import residuals, simulation_checks, stays
from movestate.plot.choice import criteria, optima
from movestate.plot.distributions import densities
from movestate.plot.effects import emissions, occupancy, transitions
from movestate.plot.groups import random_effects, time_budget
from movestate.plot.maps import track
from movestate.plot.style import STATE_COLOURS, Plot
from movestate.plot.timelines import probabilities, speed, states

__all__ = [
    "STATE_COLOURS",
    "Plot",
    "criteria",
    "densities",
    "emissions",
    "occupancy",
    "optima",
    "probabilities",
    "random_effects",
    "residuals",
    "simulation_checks",
    "speed",
    "states",
    "stays",
    "time_budget",
    "track",
    "transitions",
]
