"""The default estimator: one factor graph, one surface and one posterior, for any rigid object."""

from tactex.estimation.default.config import EstimatorConfig
from tactex.estimation.default.estimator import DefaultEstimator

__all__ = ["DefaultEstimator", "EstimatorConfig"]
