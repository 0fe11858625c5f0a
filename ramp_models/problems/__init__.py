"""The problems: for each, its true objective, its formulation and its fill-in."""

from ramp_models.problems.hard_margin import HardMargin
from ramp_models.problems.linear_separation import LinearSeparation
from ramp_models.problems.norm_separation import NormSeparation
from ramp_models.problems.protocol import Problem
from ramp_models.problems.ramp_loss import RampLoss

__all__ = ["HardMargin", "LinearSeparation", "NormSeparation", "Problem", "RampLoss"]
