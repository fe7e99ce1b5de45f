"""Applies the completion rules until nothing more follows."""
