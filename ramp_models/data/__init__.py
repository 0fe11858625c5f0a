"""Readers, scaling and generators."""

from ramp_models.data.generators import ndc, type_a, type_b

__all__ = ["ndc", "type_a", "type_b"]
