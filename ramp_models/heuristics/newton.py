"""Newton descent on the smoothed ramp."""

from collections.abc import Iterable

import numpy as np

from ramp_models.arrays import Floats, Matrix
from ramp_models.heuristics.curvature import MOST_FACTORISED, Factorised, Iterative
from ramp_models.kernels.smoothing import along, survey
from ramp_models.ledger import Ledger

NO_FLOOR = -1e12  # makes the ramp a hinge


class Newton:
    """Minimises `|w - centre|^2/2 + C sum a_i ramp(m_i)`, where the ramp falls with slope 1 from `floor` to `kink`."""

    def __init__(self, X: Matrix, y: Floats, weights: Floats, ledger: Ledger, kink: float = 1.0) -> None:
        self.centre, self._shift = np.zeros(X.shape[1]), 1 - kink
        self.X, self.y, self.weights, self._ledger = X, y, weights, ledger
        self._transposed, self._signed_weights = X.T, weights * y
        self._pulls, self._bands = np.empty(len(y)), np.empty(len(y), dtype=np.int8)
        self._curvature = (Factorised if X.shape[1] <= MOST_FACTORISED else Iterative)(X, weights)

    def margins(self, plane: Floats) -> Floats:
        margins = self.X @ plane[:-1]
        margins += plane[-1]
        margins *= self.y
        return np.asarray(margins)

    def terms(self, plane: Floats) -> tuple[float, float]:
        """`|w|^2/2`, and the ramp loss without smoothing."""
        margins = self.margins(plane)
        return float(plane[:-1] @ plane[:-1]) / 2, along(margins, margins, self.weights, -1.0, 1e-12, 0.0)[0]

    def _step(self, plane: Floats, margins: Floats, C: float, floor: float, width: float) -> float:
        """Move the plane and its margins in place, and give the relative gain."""
        w = plane[:-1] - self.centre
        penalty = float(w @ w) / 2
        value = penalty + C * survey(margins, self._signed_weights, floor, width, self._pulls, self._bands)
        gradient = np.empty(len(plane))
        gradient[:-1], gradient[-1] = w + C * (self._transposed @ self._pulls), C * self._pulls.sum()
        direction = self._curvature.direction(gradient, self._bands, C / width)
        if not (first_slope := float(gradient @ direction)) < -1e-14 * value:
            return 0.0
        change, turn = self.margins(direction), direction[:-1]
        pull, spring = float(w @ turn), float(turn @ turn)
        step, best_step, best, short, short_slope, long, long_slope = 1.0, 0.0, value, 0.0, first_slope, np.inf, 0.0
        for _ in range(40):
            loss, slope = along(margins, change, self.weights, floor, width, step)
            trial, slope = penalty + step * (pull + step * spring / 2) + C * loss, pull + step * spring + C * slope
            if improved := trial < best:
                best_step, best = step, trial
                if abs(slope) < -0.3 * first_slope:
                    break
            if improved and slope < 0:
                short, short_slope = step, slope
            else:
                long, long_slope = step, slope
            secant = short_slope / (short_slope - long_slope) if long_slope > 0 else 0.2
            share = min(max(secant, 0.1), 0.9 if improved else 0.3)
            step = 2.5 * step if long == np.inf else short + (long - short) * share
        plane += best_step * direction
        change *= best_step
        margins += change
        return float((value - best) / value)

    def descend(
        self, plane: Floats, C: float, widths: Iterable[float], floor: float = -1.0, tolerance: float = 1e-4
    ) -> Floats:
        """From `plane`, at each smoothing width in turn, until a step gains less than `tolerance`."""
        plane = plane.copy()
        margins = self.margins(plane) + self._shift  # the kernels have their kink at 1
        for width in widths:
            for _ in range(40):
                if self._ledger.out_of_time or self._step(plane, margins, C, floor, width) < tolerance:
                    break
        return plane
