"""What the learner takes for one window, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamapp.domains import Pack
from streamapp.learning.embedding.situations import DAY_OFF
from streamapp.learning.embedding.views import View, Viewer
from streamapp.learning.features.maker import FeatureMaker
from streamapp.reasoning import Materialisation, Reasoner
from streamapp.state.arrays import Floats
from streamapp.usual import KnownAhead, Outlook
from streamapp.usual.situations import Situation
from streamapp.windowing import LiftedWindow


class Batch(NamedTuple):
    """Every entity that has a level in one window."""

    window: int
    """Its start, counted in windows."""
    entities: list[str]
    values: Floats
    scaled: Floats
    """The values on the scale that is learned on, with any wild one tamed."""
    usual: Floats
    """On that scale, by entity and horizon. Where nothing is known, it is the present value."""
    departures: Floats
    situations: list[Sequence[Situation]]
    """By horizon and entity, with DAY_OFF among the classes if it is one."""
    shared: Floats
    """Features by entity."""
    ahead: Floats
    """Features by entity and horizon."""
    views: list[View]
    drift: float
    """The significance if the window drifted, else 0."""


class Batcher:
    def __init__(self, pack: Pack, reasoner: Reasoner, known_ahead: KnownAhead) -> None:
        self._pack = pack
        self.features = FeatureMaker(pack, known_ahead)
        self.viewer = Viewer(pack, reasoner)

    def batch(self, lifted: LiftedWindow, closure: Materialisation, outlook: Outlook, drift: float) -> Batch:
        usual = outlook.usual.value[1:].T
        return Batch(
            lifted.window_start // self._pack.window.size,
            outlook.entities,
            outlook.values,
            outlook.scaled,
            np.where(np.isnan(usual), outlook.scaled[:, None], usual),
            outlook.departures,
            [
                [(*own, DAY_OFF) for own in m.situations] if m.day_off else m.situations
                for m in outlook.moments[1:]
            ],
            *self.features.make(lifted, outlook),
            self.viewer.views(lifted, closure, outlook.entities),
            drift,
        )
