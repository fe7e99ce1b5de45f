"""Checks one snapshot for consistency with many earlier ones at once."""
