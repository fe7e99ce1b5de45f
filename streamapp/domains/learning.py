"""The [learning] table of a pack. Every setting has a default."""

from msgspec import Struct


class Learning(Struct, frozen=True, forbid_unknown_fields=True):
    """What the forecaster learns from, and with which model."""
