"""Turns axioms into completion rules, and indexes them."""
