"""What the learner takes and gives for one window, as arrays."""

from typing import NamedTuple

import numpy as np

from streamapp.domains import Pack
from streamapp.facts import Type
from streamapp.learning.embedding.views import View, Viewer
from streamapp.learning.features.maker import FeatureMaker
from streamapp.reasoning import Materialisation, Reasoner
from streamapp.state.arrays import Bools, Floats, Ints
from streamapp.windowing import LiftedWindow


class Batch(NamedTuple):
    """Every entity that has a level in one window."""

    window: int
    """Its start, counted in windows."""
    entities: list[str]
    values: Floats
    shared: Floats
    """Features by entity."""
    ahead: Floats
    """Features by entity and horizon."""
    views: list[View]
    drift: float
    """The significance (32) if the window drifted, else 0."""


class Forecasts(NamedTuple):
    """By horizon, then entity."""

    labels: Ints
    probabilities: Floats
    expected: Floats
    intervals: Floats
    precedents: Ints
    """The most consistent of the local model's samples."""
    consistencies: Floats
    bags: Bools
    """By entity alone."""


class Batcher:
    def __init__(self, pack: Pack, reasoner: Reasoner) -> None:
        self._pack = pack
        self.features = FeatureMaker(pack)
        self.viewer = Viewer(pack, reasoner)

    def batch(
        self, lifted: LiftedWindow, snapshot: Materialisation, significance: float, drifted: bool
    ) -> Batch | None:
        """None if no entity has a level."""
        target = self._pack.target
        rows = lifted.measures.get(target.kind, {})
        entities = sorted(key for key, row in rows.items() if target.measure in row)
        if snapshot.set_aside:
            entities = [entity for entity in entities if self._has_level(entity, snapshot)]
        if not entities:
            return None
        return Batch(
            lifted.window_start // self._pack.window.size,
            entities,
            np.array([rows[entity][target.measure] for entity in entities], float),
            *self.features.make(lifted, entities),
            self.viewer.views(lifted, snapshot, entities),
            max(significance, 1e-6) if drifted else 0,
        )

    def _has_level(self, entity: str, snapshot: Materialisation) -> bool:
        """Not if a contradiction has set its reading aside."""
        pack = self._pack
        iri = pack.individual(pack.target.kind, entity)
        return any(Type(iri, pack.iri(level)) in snapshot.entailments for level in pack.target.levels)
