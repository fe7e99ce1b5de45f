"""Brings what earlier releases stored up to date, one small step at a time."""

from streamapp.state.migrations.format1 import Format1
from streamapp.state.migrations.steps import migrate

__all__ = ["Format1", "migrate"]
