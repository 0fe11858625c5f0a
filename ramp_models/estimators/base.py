"""What the classifiers share: scikit-learn's conventions, and one class against the rest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import ramp_models as rm
from ramp_models.arrays import Floats, Integers, Matrix
from ramp_models.problems.base import Separation
from ramp_models.problems.merging import distinct_rows

_MOST_MERGED = 50_000  # rows: merging costs a copy of the data


@dataclass(frozen=True)
class Sample:
    """Validated data, with each label as an index into `classes_`."""

    X: Matrix
    codes: Integers
    weights: Floats

    def __getitem__(self, rows: Any) -> "Sample":
        return Sample(self.X[rows], self.codes[rows], self.weights[rows])

    def canonical(self) -> "Sample":
        """Without weightless rows, with repeats merged and in a fixed order, so a weight of 2 equals a repeated row."""
        sample = self if self.weights.all() else self[self.weights > 0]
        if not 0 < len(sample.codes) <= _MOST_MERGED:
            return sample
        first, groups = distinct_rows(sample.X, sample.codes)
        return Sample(sample.X[first], sample.codes[first], np.bincount(groups, sample.weights).astype(np.float64))


class PlaneClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    backend: str | None
    method: str
    time_limit: float | None
    class_weight: Any
    random_state: Any
    _outlier_margin = -1.0

    @abstractmethod
    def _problem(self, X: Matrix, y: ArrayLike, weights: Floats) -> Separation: ...

    def _seed(self) -> int:
        state = self.random_state
        return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1))

    def _validated(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> Sample:
        X, labels = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        weights = np.ones(len(codes))
        if sample_weight is not None:
            given = np.full(len(codes), sample_weight) if np.isscalar(sample_weight) else sample_weight
            weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.shape != codes.shape or weights.min() < 0:
            raise ValueError(f"sample_weight needs one number, not negative, for each of the {len(codes)} rows")
        if not weights.any():
            raise ValueError("sample_weight is zero for every row")
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):  # a class with no weight gets an infinite factor
                factors = compute_class_weight(
                    self.class_weight, classes=self.classes_, y=labels, sample_weight=weights
                )
            weights = weights * np.where(weights > 0, factors[codes], 0)
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise ValueError("two classes with positive weight are needed, but the data has only one class")
        return Sample(X, codes, weights)

    def _positive_classes(self) -> range:
        return range(len(self.classes_) == 2, len(self.classes_))

    def _solve(self, sample: Sample, positive: int) -> "rm.Result":
        problem = self._problem(sample.X, sample.codes == positive, sample.weights)
        if self.backend is None or self.method in ("relaxation", "reduced-svm", "truncated"):
            engine: dict[str, Any] = {} if self.backend is None else {"backend": self.backend}
            result = rm.heuristic(problem, self.method, seed=self._seed(), time_limit=self.time_limit, **engine)
        else:
            result = rm.solve(problem, backend=self.backend, seed=self._seed(), time_limit=self.time_limit)
        if result.hyperplane is None:
            raise RuntimeError(f"no hyperplane was found (stopped by {result.stopped_by}): raise time_limit")
        return result

    def _set_planes(self, planes: list[rm.Hyperplane | None], features: int) -> None:
        """A class without weighted points has no plane, and is never predicted."""
        self.coef_ = np.array([np.zeros(features) if plane is None else plane.w for plane in planes])
        self.intercept_ = np.array([-1e300 if plane is None else plane.b for plane in planes])

    def _fit(self, sample: Sample) -> Self:
        merged, positives = sample.canonical(), self._positive_classes()
        results = [self._solve(merged, code) if code in merged.codes else None for code in positives]
        self._set_planes([result.hyperplane if result else None for result in results], sample.X.shape[1])
        signs = np.where(sample.codes[:, None] == positives, 1, -1)
        outliers = signs * (sample.X @ self.coef_.T + self.intercept_) < self._outlier_margin
        self.outliers_ = outliers[:, 0] if len(positives) == 1 else outliers
        self.result_: Any = results[0] if len(positives) == 1 else results
        return self

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit(self._validated(X, y, sample_weight))

    def _checked(self, X: Any) -> Matrix:
        check_is_fitted(self, "coef_")
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _codes(self, X: Matrix) -> Integers:
        scores = X @ self.coef_.T + self.intercept_
        return np.asarray((scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1))

    def decision_function(self, X: Any) -> Floats:
        """`w @ x + b`: a vector for two classes, and otherwise a column for each class."""
        scores = self._checked(X) @ self.coef_.T + self.intercept_
        return np.asarray(scores[:, 0] if scores.shape[1] == 1 else scores)

    def predict(self, X: Any) -> np.ndarray:
        codes = self._codes(self._checked(X))
        return np.asarray(self.classes_[codes])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
