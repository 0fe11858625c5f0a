"""Exact solving: the routes from a problem or a model to a checked result."""

from ramp_models.exact.solve import available_backends, solve

__all__ = ["available_backends", "solve"]
