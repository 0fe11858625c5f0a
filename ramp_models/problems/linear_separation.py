"""The linear separation problem, LSP."""

import math
from typing import Any

import numpy as np

from ramp_models.algebra import Affine, Constraint, Model, Values
from ramp_models.arrays import Mask
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.base import EPSILON, Separation
from ramp_models.problems.protocol import Formulation
from ramp_models.problems.region import OUTLIER, UNDECIDED, Region

_CONFLICTS_A_ROUND = 60


class LinearSeparation(Separation):
    """Minimise the weight of the points with margin `m_i <= 0`: those to drop so that the rest separate strictly."""

    def outliers(self, hyperplane: Hyperplane) -> Any:
        return self.margins(hyperplane) <= 0

    def objective(self, hyperplane: Hyperplane) -> float:
        return float(self.weights @ self.outliers(hyperplane))

    @property
    def counts_whole_points(self) -> bool:
        return bool(np.all(self.weights % 1 == 0))

    def rounded_bound(self, bound: float) -> float:
        return float(math.ceil(bound - 1e-4)) if math.isfinite(bound) and self.counts_whole_points else bound

    def polished(self, hyperplane: Hyperplane) -> Hyperplane:
        """With the best offset that stays clear of every point, so that rounding decides no point's side."""
        projections = self.X @ hyperplane.w
        order = np.argsort(projections)
        ordered = projections[order]
        noise = 8 * EPSILON * np.abs(ordered).max() + self.resolution * np.ptp(ordered) / 8
        clear = np.flatnonzero(np.diff(ordered) > noise)
        if not len(clear):
            return self.trivial_plane()
        errors = np.cumsum((self.weights * self.y)[order])[clear]
        best = clear[errors == errors.min()]
        at = best[np.argmax(ordered[best + 1] - ordered[best])]
        shifted = Hyperplane(hyperplane.w, -(ordered[at] + ordered[at + 1]) / 2)
        return min(shifted, self.trivial_plane(), key=self.objective)

    def fill_in(self, hyperplane: Hyperplane) -> Values:
        margins = self.margins(hyperplane)
        plane = hyperplane.scaled(1 / margins[margins > 0].min(initial=1))
        return {"w": plane.w, "b": np.array([plane.b]), "z": (margins <= 0).astype(float)}

    def textbook(self) -> Formulation:
        model = Model()
        w, b, z = model.continuous("w", self.d), model.continuous("b"), model.binary("z", self.n)
        model.require(self.y * (self.X @ w + b) >= 1, unless=z)
        model.minimize(self.weights @ z)
        return Formulation(model, self.fill_in)

    def tight(self, region: Region) -> Formulation:
        """A covering model: each set of points whose two hulls meet must lose one. It needs no big-M."""
        from ramp_models.kernels.conflicts import Separator

        separator = Separator(self.signed_rows(), self.resolution)
        lost, open_ = region.decisions == OUTLIER, region.decisions == UNDECIDED
        model = Model()
        z = model.binary("z", int(open_.sum()))
        model.minimize(self.weights[open_] @ z + self.weights @ lost)

        def kept(values: Values) -> Mask:
            chosen = ~lost
            chosen[open_] = values["z"] < 0.5
            return np.asarray(chosen)

        def separate(values: Values) -> Constraint:
            covered: Affine = separator.sample(kept(values), _CONFLICTS_A_ROUND)[:, open_] @ z
            return covered >= 1

        def read(values: Values) -> Hyperplane | None:
            plane = separator.peel(kept(values), _CONFLICTS_A_ROUND)[1]
            return None if plane is None else Hyperplane(plane[:-1], plane[-1])

        def fill_in(hyperplane: Hyperplane) -> Values:
            outliers = self.outliers(hyperplane)
            # A plane that loses a point which the region keeps is outside the region: 2 makes that an infeasible start.
            return {"z": outliers[open_] + 2.0 * np.any(outliers & ~lost & ~open_)}

        model.require(separate({"z": np.zeros(z.size)}))
        model.separate = separate
        return Formulation(model, fill_in, read, "LSP without a big-M, by conflict cuts")
