"""A small algebra for mixed-integer models, in whole vectors."""

from ramp_models.algebra.expressions import Affine, Constraint, Quadratic, QuadraticConstraint, sum_squares
from ramp_models.algebra.model import BigM, Model, Values

__all__ = ["Affine", "BigM", "Constraint", "Model", "Quadratic", "QuadraticConstraint", "Values", "sum_squares"]
