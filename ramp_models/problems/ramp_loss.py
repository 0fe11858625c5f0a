"""The ramp-loss SVM, RLM."""

import numpy as np

from ramp_models.algebra import Values, sum_squares
from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.penalised import Penalised
from ramp_models.problems.protocol import Formulation
from ramp_models.problems.region import Region


class RampLoss(Penalised):
    """Minimise `|w|^2/2 + C sum a_i min(2, max(0, 1 - m_i))`, where `m_i` is the margin and `a_i` the weight."""

    kink = -1.0

    def losses(self, margins: Floats) -> Floats:
        return np.clip(1 - margins, 0, 2)

    def fill_in(self, hyperplane: Hyperplane) -> Values:
        margins = self.margins(hyperplane)
        z = margins < -1
        xi = np.where(z, 0, self.losses(margins))
        return {"w": hyperplane.w, "b": np.array([hyperplane.b]), "xi": xi, "z": z.astype(float)}

    def tight(self, region: Region) -> Formulation:
        X, y, cost = self.X, self.y, self.C * self.weights
        least, greatest = region.margin_range(X, y)
        lost, open_ = region.split(least, greatest, self.kink)
        sloped = ~lost & ~open_ & (greatest <= 1)  # the loss is linear over the whole box
        hinged = ~lost & ~open_ & ~sloped & (least < 1)

        model = self.new_model(region)
        w, b = region.variables(model)
        xi, z = model.continuous("xi", int(open_.sum()), lower=0, upper=2), model.binary("z", int(open_.sum()))
        model.require(self.margin_rows(open_, w, b) >= 1 - xi, unless=z, big_m=region.big_m)
        loss = cost[open_] @ (xi + 2 * z)
        if region.bounded:
            model.require(xi + 2 * z <= 2)
            model.require(self.conflicts(open_) @ (xi + 2 * z) >= 2)
            hinge = model.continuous("hinge", int(hinged.sum()), lower=0, upper=2)
            model.require(self.margin_rows(hinged, w, b) >= 1 - hinge)
            pull = cost * y * sloped
            loss += cost[hinged] @ hinge + cost @ (sloped + 2 * lost) - (pull @ X) @ w - pull.sum() * b
        model.minimize(sum_squares(w) / 2 + loss)

        def fill_in(hyperplane: Hyperplane) -> Values:
            values = self.fill_in(hyperplane)
            hinges = {"hinge": values["xi"][hinged]} if region.bounded else {}
            return values | hinges | {"xi": values["xi"][open_], "z": values["z"][open_]}

        return Formulation(model, fill_in)
