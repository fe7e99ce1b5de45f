"""Features from what is usual: how far an entity is from it, and where it leads by the horizon."""

from operator import ne

import numpy as np

from streamapp.compiled import Doubles1, Doubles2, kernel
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


def usual_features(outlook: Outlook) -> tuple[Floats, Floats]:
    """By entity, in the order of SHARED; and by entity and horizon, in that of AHEAD."""
    usual, (now, *later) = outlook.usual, outlook.moments
    ahead = _ahead(usual.value, usual.spread, usual.weekday, usual.days, outlook.scaled)
    for horizon, moment in enumerate(later):
        if moment.situations != now.situations:
            ahead[:, horizon, 5] = [*map(ne, now.situations, moment.situations)]
        if moment.day == HOLIDAY:
            ahead[:, horizon, 6] = 1
    return np.array([usual.value[0], usual.spread[0]]).T, ahead


@kernel
def _ahead(value: Doubles2, spread: Doubles2, weekday: Doubles2, days: Doubles2, scaled: Doubles1) -> Floats:
    """The last two are left at 0."""
    ahead = np.zeros((len(scaled), len(value) - 1, 7))
    for entity in range(len(scaled)):
        for moment in range(1, len(value)):
            own, at = ahead[entity, moment - 1], (moment, entity)
            own[0], own[1] = value[at] - value[0, entity], value[at] - scaled[entity]
            own[2], own[3], own[4] = spread[at], weekday[at], np.exp(-days[at])
    return ahead
