"""Forecasts and explained concept drift from sensor streams, by EL++ reasoning."""
