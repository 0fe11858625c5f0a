"""Classifiers with fixed parameters."""

from typing import Any

from numpy.typing import ArrayLike

from ramp_models.arrays import Floats, Matrix
from ramp_models.estimators.base import PlaneClassifier
from ramp_models.problems import NormSeparation, RampLoss


class RampLossClassifier(PlaneClassifier):
    """A linear SVM with the ramp loss. It uses the heuristic, or solves exactly when given a `backend`.

    After `fit`: `coef_`, `intercept_`, `outliers_` (training rows with a margin below -1) and `result_`.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        backend: str | None = None,
        method: str = "auto",
        time_limit: float | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.backend, self.method, self.time_limit = backend, method, time_limit
        self.class_weight, self.random_state = class_weight, random_state

    def _problem(self, X: Matrix, y: ArrayLike, weights: Floats) -> RampLoss:
        return RampLoss(X, y, self.C, weights=weights)


class NormSeparationClassifier(PlaneClassifier):
    """The plane with the least total Lp distance to the misclassified rows, which are its `outliers_`."""

    _outlier_margin = 0.0

    def __init__(
        self,
        p: float = 2,
        *,
        backend: str | None = None,
        method: str = "auto",
        time_limit: float | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.p = p
        self.backend, self.method, self.time_limit = backend, method, time_limit
        self.class_weight, self.random_state = class_weight, random_state

    def _problem(self, X: Matrix, y: ArrayLike, weights: Floats) -> NormSeparation:
        return NormSeparation(X, y, self.p, weights=weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # This loss has no margin, so under extreme class weights the optimal plane touches the heavy class's hull.
        # It then predicts that class less often than scikit-learn expects of an estimator without this tag.
        tags.classifier_tags.poor_score = True
        return tags
