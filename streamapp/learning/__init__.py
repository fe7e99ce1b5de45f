"""Forecasting from entailments: BOE, Algorithm 2's weights, consistency (35) and Algorithm 3."""

from streamapp.learning.forecaster import Forecaster, Step

__all__ = ["Forecaster", "Step"]
