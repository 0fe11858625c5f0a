"""The library's own exact searches, and the tightening that they give an engine."""

from ramp_models.search.enclosing import enclosure
from ramp_models.search.native import NativeSearch

__all__ = ["NativeSearch", "enclosure"]
