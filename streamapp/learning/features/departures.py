"""Features from what is usual: how far an entity is from it, and where it leads by the horizon."""

from operator import ne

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


def usual_features(outlook: Outlook) -> tuple[Floats, Floats]:
    """By entity, in the order of SHARED; and by entity and horizon, in that of AHEAD."""
    usual, (now, *later) = outlook.usual, outlook.moments
    then = usual.value[1:]
    ahead = np.empty((len(AHEAD), *then.shape))
    ahead[0], ahead[1] = then - usual.value[0], then - outlook.scaled
    ahead[2], ahead[3], ahead[4] = usual.spread[1:], usual.weekday[1:], np.exp(-usual.days[1:])
    for horizon, moment in enumerate(later):
        same = moment.situations == now.situations
        ahead[5, horizon] = 0 if same else [*map(ne, now.situations, moment.situations)]
        ahead[6, horizon] = moment.day == HOLIDAY
    return np.array([usual.value[0], usual.spread[0]]).T, ahead.T
