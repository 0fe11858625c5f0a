import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_classifiers_train, parametrize_with_checks

import ramp_models as rm
from oracles import instance, optimum
from ramp_models.data import type_a


@parametrize_with_checks([rm.RampLossClassifier(), rm.RampLossClassifierCV(), rm.NormSeparationClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


class Untagged(rm.NormSeparationClassifier):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = False
        return tags


def test_norm_separation_meets_the_accuracy_check_that_its_tag_waives():
    check_classifiers_train("Untagged", Untagged())


def test_outliers_and_the_result_are_exposed():
    X, y = type_a(400, 2)
    frame, labels = pd.DataFrame(X, columns=["a", "b"]), np.where(y > 0, "yes", "no")
    fitted = pickle.loads(pickle.dumps(rm.RampLossClassifier().fit(frame, labels)))
    assert fitted.outliers_[X.sum(axis=1) > 12].all()
    assert fitted.outliers_.tolist() == (y * fitted.decision_function(frame) < -1).tolist()
    assert fitted.result_.objective == pytest.approx(rm.RampLoss(X, y).objective(fitted.result_.hyperplane))
    assert set(fitted.predict(frame)) == {"yes", "no"}


@pytest.mark.parametrize("backend", ["native", "highs"])
def test_a_backend_solves_exactly_with_both_kinds_of_weight(backend):
    X, y = instance(0, shift=0.2)
    weights = np.arange(1.0, 11)
    for estimator, kind in ((rm.RampLossClassifier, rm.RampLoss), (rm.NormSeparationClassifier, rm.NormSeparation)):
        result = estimator(backend=backend, class_weight={1: 3, -1: 1}).fit(X, y, weights).result_
        assert (result.status, result.backend) == ("optimal", backend)
        assert result.objective == pytest.approx(optimum(kind(X, y, weights=weights * (2 + y))), rel=1e-4)


def test_grid_search_in_two_processes_with_three_classes():
    X, y = make_blobs(150, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
    pipeline = make_pipeline(StandardScaler(), rm.RampLossClassifier())
    search = GridSearchCV(pipeline, {"ramplossclassifier__C": [1e-6, 1]}, cv=3, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.95
    assert search.best_estimator_[-1].outliers_.shape == (150, 3)


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_cross_validation_picks_the_best_scoring_c(scoring):
    fitted = rm.RampLossClassifierCV([1e-7, 1e-2, 10], scoring=scoring).fit(*type_a(600, 3))
    assert fitted.scores_.shape == (5, 3)
    assert fitted.Cs_[fitted.scores_.mean(axis=0).argmax()] == fitted.C_
    assert fitted.score(*type_a(5000, 3, seed=1, outliers=0)) > 0.8
