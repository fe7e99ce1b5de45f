"""Scores forecasts as their outcomes arrive."""
