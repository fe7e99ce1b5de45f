"""Forecasting from entailments: BOE, Algorithm 2's weights, consistency (35) and Algorithm 3."""

from streamapp.learning.forecaster import Forecaster, check_learning

__all__ = ["Forecaster", "check_learning"]
