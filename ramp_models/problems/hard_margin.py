"""The SVM with the hard-margin loss."""

import numpy as np

from ramp_models.algebra import Values, sum_squares
from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.base import EPSILON
from ramp_models.problems.penalised import Penalised
from ramp_models.problems.protocol import Formulation
from ramp_models.problems.region import Region


class HardMargin(Penalised):
    """Minimise `|w|^2/2 + C sum a_i [m_i < 1]`, where `m_i` is the margin and `a_i` the weight."""

    kink = 1.0

    def losses(self, margins: Floats) -> Floats:
        return (margins < 1).astype(np.float64)

    def fill_in(self, hyperplane: Hyperplane) -> Values:
        return {"w": hyperplane.w, "b": np.array([hyperplane.b]), "z": self.losses(self.margins(hyperplane))}

    def polished(self, hyperplane: Hyperplane) -> Hyperplane:
        """Scaled so that margins near 1 reach it, however the products are summed."""
        margins = self.margins(hyperplane)
        near = np.abs(margins - 1) < 1e-4
        if not near.any():
            return hyperplane
        size = (abs(self.X[near]) @ np.abs(hyperplane.w)).max()
        noise = (self.d + 4) * EPSILON * (size + abs(hyperplane.b)) if size else 0
        least = max(margins[near].min() - noise, 0.5)
        safe = hyperplane.scaled(max((1 + 2 * EPSILON) / least, 1))
        return safe if self.objective(safe) <= self.objective(hyperplane) * (1 + 1e-7) else hyperplane

    def tight(self, region: Region) -> Formulation:
        X, y, cost = self.X, self.y, self.C * self.weights
        least, greatest = region.margin_range(X, y)
        lost, open_ = region.split(least, greatest, self.kink)
        held = ~lost & ~open_ & (least < 1)

        model = self.new_model(region)
        w, b = region.variables(model)
        z = model.binary("z", int(open_.sum()))
        model.require(self.margin_rows(open_, w, b) >= 1, unless=z, big_m=region.big_m)
        model.require(self.margin_rows(held, w, b) >= 1)
        if region.bounded:
            model.require(self.conflicts(open_) @ z >= 1)
        model.minimize(sum_squares(w) / 2 + cost[open_] @ z + cost @ lost)

        def fill_in(hyperplane: Hyperplane) -> Values:
            values = self.fill_in(hyperplane)
            return values | {"z": values["z"][open_]}

        return Formulation(model, fill_in)
