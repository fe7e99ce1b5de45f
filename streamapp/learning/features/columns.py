"""The name of each numeric input, by which saved state is matched to a changed pack."""

from collections.abc import Iterable
from typing import NamedTuple

from streamapp.domains.learning import Features
from streamapp.domains.resolved import Settings


class Column(NamedTuple):
    measure: str
    """As [learning.features] spells it. It is empty for the time."""
    above: float | None = None
    knee: float | None = None
    form: str = "value"
    """What is derived from the measure, such as "lag" or "average"."""
    span: int = 0
    """The length of that lag or average, in seconds."""

    def derived(self, form: str, span: int = 0) -> "Column":
        return self._replace(form=form, span=int(span))


class Columns(NamedTuple):
    shared: list[Column]
    """Those that are the same for every horizon."""
    ahead: list[Column]
    """Those about the time that is forecast."""


def value_columns(features: Features) -> list[Column]:
    """What a group starts from."""
    return [
        Column(name, above, features.knee) for name in features.measures for above in features.above or [None]
    ]


def still_meant(columns: Iterable[Column], before: Settings, now: Settings) -> list[Column | None]:
    """None in the place of each column whose measure is now worked out in another way."""
    return [
        column if before["measures"].get(column.measure) == now["measures"].get(column.measure) else None
        for column in columns
    ]
