"""Methods that find good planes without proving anything."""

from ramp_models.heuristics.methods import heuristic
from ramp_models.heuristics.path import ramp_path
from ramp_models.heuristics.tuning import Tuning, tune

__all__ = ["Tuning", "heuristic", "ramp_path", "tune"]
