"""Joins what the models say into one forecast."""
