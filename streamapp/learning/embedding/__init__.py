"""Entailments as model inputs and as a measure of likeness, and the memory of samples."""
