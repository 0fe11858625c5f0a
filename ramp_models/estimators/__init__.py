"""scikit-learn classifiers over the library's problems."""

from ramp_models.estimators.classifiers import NormSeparationClassifier, RampLossClassifier
from ramp_models.estimators.cross_validated import RampLossClassifierCV

__all__ = ["NormSeparationClassifier", "RampLossClassifier", "RampLossClassifierCV"]
