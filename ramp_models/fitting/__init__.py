"""The entry points that choose among heuristics, some of which call `solve`."""

from ramp_models.fitting.methods import heuristic
from ramp_models.fitting.tuning import Tuning, tune

__all__ = ["Tuning", "heuristic", "tune"]
