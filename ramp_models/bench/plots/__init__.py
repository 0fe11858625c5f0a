"""Figures. Each function returns a matplotlib `Figure`, and leaves pyplot's global state alone."""

from ramp_models.bench.plots.plane import plot_plane

__all__ = ["plot_plane"]
