"""What is known ahead, which situation that makes, and what is usual for an entity in it."""

from streamapp.usual.known_ahead import KnownAhead
from streamapp.usual.outlook import Outlook, Outlooks

__all__ = ["KnownAhead", "Outlook", "Outlooks"]
