"""Features from what is usual: how far an entity is from it, and where it leads by the horizon."""

import numpy as np

from streamapp.domains.learning import Features
from streamapp.learning.features.columns import Column
from streamapp.state.arrays import Floats
from streamapp.times import Duration
from streamapp.usual import Outlook
from streamapp.usual.values import HOLIDAY

# No pack can name a measure so.
DEPARTURE, OTHERS, USUAL = "(departure)", "(departure of all)", "(usual)"
USUAL_NOW = Column(USUAL, form="now")
USUAL_STEP = Column(USUAL, form="step")
SHARED = [USUAL_NOW, Column(USUAL, form="spread")]
AHEAD = [
    USUAL_STEP,
    *(Column(USUAL, form=form) for form in ("gap", "spread", "weekday", "unfamiliar", "changed", "holiday")),
]


def departure_group(window_s: int) -> Features:
    """Departures have a history like any measure."""
    return Features(measures=(DEPARTURE, OTHERS), averages=tuple(Duration(n * window_s) for n in (3, 24)))


def departures(outlook: Outlook) -> dict[str, Floats | float]:
    return {DEPARTURE: outlook.departures, OTHERS: float(np.median(outlook.departures))}


def usual_features(outlook: Outlook) -> tuple[Floats, Floats]:
    """By entity, in the order of SHARED; and by entity and horizon, in that of AHEAD."""
    usual, (now, *later) = outlook.usual, outlook.moments
    then = usual.value[1:]
    changed = [[a != b for a, b in zip(now.situations, moment.situations, strict=True)] for moment in later]
    holiday = np.broadcast_to([[moment.day == HOLIDAY] for moment in later], then.shape)
    ahead = [then - usual.value[0], then - outlook.scaled, usual.spread[1:], usual.weekday[1:]]
    return (
        np.column_stack([usual.value[0], usual.spread[0]]),
        np.array([*ahead, np.exp(-usual.days[1:]), changed, holiday]).T,
    )
