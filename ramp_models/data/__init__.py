"""Readers, scaling and generators."""

from typing import TYPE_CHECKING, Any

from ramp_models.data.dataset import Dataset
from ramp_models.data.generators import ndc, type_a, type_b
from ramp_models.data.scaling import Scaling, scale

if TYPE_CHECKING:
    from ramp_models.data.reading import read

__all__ = ["Dataset", "Scaling", "ndc", "read", "scale", "type_a", "type_b"]


def __getattr__(name: str) -> Any:
    """The readers' libraries load on first use."""
    if name != "read":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ramp_models.data.reading import read

    return read
