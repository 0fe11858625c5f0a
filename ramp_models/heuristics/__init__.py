"""Methods that find good planes without proving anything, and without an engine."""

from ramp_models.heuristics.path import ramp_path

__all__ = ["ramp_path"]
