"""Forecasts from measures and entailments, learned most from past cases that agree with the present."""

from streamapp.learning.forecaster import Forecaster, check_learning

__all__ = ["Forecaster", "check_learning"]
