"""The ramp-loss classifier that chooses C by cross-validation along the path."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv

from ramp_models.arrays import Floats, Matrix
from ramp_models.estimators.base import PlaneClassifier, Sample
from ramp_models.estimators.classifiers import RampLossClassifier
from ramp_models.heuristics.path import ramp_path
from ramp_models.problems import RampLoss


class RampLossClassifierCV(PlaneClassifier):
    """Chooses `C_` from `Cs` with the heuristic, then fits on all the data, exactly if given a `backend`.

    `Cs` is a list of values, or how many to space evenly on a log scale from 2^-12 to 2^12. `scores_` has a row for
    each fold and a column for each of `Cs_`.
    """

    method = "auto"

    def __init__(
        self,
        Cs: Any = 25,
        *,
        cv: Any = 5,
        scoring: Any = None,
        backend: str | None = None,
        time_limit: float | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.Cs, self.cv, self.scoring, self.backend = Cs, cv, scoring, backend
        self.time_limit, self.class_weight, self.random_state = time_limit, class_weight, random_state

    def _problem(self, X: Matrix, y: ArrayLike, weights: Floats) -> RampLoss:
        return RampLoss(X, y, self.C_, weights=weights)

    def _fold_scores(self, training: Sample, held_out: Sample) -> list[float]:
        if len(np.unique(training.codes)) < 2 or not held_out.weights.any():
            return [np.nan] * len(self.Cs_)
        paths = [
            ramp_path(training.X, training.codes == code, self.Cs_, weights=training.weights, seed=self._seed())
            if code in training.codes
            else None
            for code in self._positive_classes()
        ]
        candidate, scores = RampLossClassifier(), []
        candidate.classes_ = self.classes_
        weighted = {} if np.all(held_out.weights == 1) else {"sample_weight": held_out.weights}
        for index in range(len(self.Cs_)):
            candidate._set_planes([path[index].hyperplane if path else None for path in paths], training.X.shape[1])
            if self.scoring is None:  # scikit-learn's scorer takes longer than the fit
                right = candidate._codes(held_out.X) == held_out.codes
                scores.append(float(np.average(right, weights=held_out.weights)))
            else:
                scores.append(
                    get_scorer(self.scoring)(candidate, held_out.X, self.classes_[held_out.codes], **weighted)
                )
        return scores

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        sample = self._validated(X, y, sample_weight)
        spaced = isinstance(self.Cs, Integral)
        self.Cs_ = 2.0 ** np.linspace(-12, 12, self.Cs) if spaced else np.sort(np.array(self.Cs, float, ndmin=1))
        folds = check_cv(self.cv, sample.codes, classifier=True).split(sample.X, sample.codes)
        self.scores_ = np.array([self._fold_scores(sample[rows].canonical(), sample[rest]) for rows, rest in folds])
        if np.isnan(self.scores_).all():
            raise ValueError("no fold has two classes to train on and a weighted row to score: give more data, or a cv")
        # Rounding must not break ties, which go to the smallest C.
        self.C_ = float(self.Cs_[np.argmax(np.round(np.nanmean(self.scores_, axis=0), 12))])
        return self._fit(sample)
