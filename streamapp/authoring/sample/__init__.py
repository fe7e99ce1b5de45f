"""Looks at a table, and works out what a pack for it should say.

Names only suggest. A guess stands if the rows bear it out, and otherwise the user is asked.
"""

from streamapp.authoring.sample.hints import Hints
from streamapp.authoring.sample.outlining import outline

__all__ = ["Hints", "outline"]
