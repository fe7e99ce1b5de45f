"""Features from numbers that are known ahead, such as a weather forecast."""

from collections.abc import Sequence

import numpy as np

from streamapp.domains import Pack
from streamapp.domains.resolved import measures_ahead
from streamapp.learning.features.columns import Column
from streamapp.state.arrays import Floats
from streamapp.usual import KnownAhead
from streamapp.windowing.lifting import Observations

FORMS = ("then", "until then", "shortly before", "change until then")
MOST_STEPS = 48
"""Up to the longest horizon. The way there is sampled, if it has more windows."""


class AheadFeatures:
    """A measure's value at the horizon, its mean up to there and over the last fifth, and its change."""

    def __init__(self, pack: Pack, known_ahead: KnownAhead) -> None:
        known, size = measures_ahead(pack), pack.window.size
        self._pack, self._known_ahead = pack, known_ahead
        self._measures = {
            name: known[name] for name in known if pack.learning.ahead is None or name in pack.learning.ahead
        }
        self.columns = [Column(name, form=form) for form in FORMS for name in self._measures]
        horizons = np.array(pack.target.horizons)[:, None]
        stride = -(-horizons.max() // size // MOST_STEPS) * size
        self._steps = steps = np.union1d(np.arange(0, horizons.max(), stride), horizons)
        on_the_way = (steps > 0) & (steps <= horizons)
        self._spans = np.array([steps == horizons, on_the_way, on_the_way & (steps >= 0.8 * horizons)], float)

    def make(self, start: int, entities: Sequence[str]) -> Floats:
        """By entity, horizon and column. NaN is missing."""
        shape = len(entities), self._spans.shape[1], len(self.columns)
        steps = self._steps.tolist() if self._measures and not self._known_ahead.empty else []
        said = [self._known_ahead.at(start + step) for step in steps]
        if not any(any(observations.values()) for observations in said):
            return np.full(shape, np.nan)
        values = np.empty((len(entities), len(said), len(self._measures)))
        for step, observations in enumerate(said):
            for column, (source, measure) in enumerate(self._measures.values()):
                values[:, step, column] = self._read(observations, source, measure, entities)
        spans = self._spans[:, None]
        counts = spans @ np.isfinite(values)
        means = spans @ np.nan_to_num(values) / np.where(counts > 0, counts, np.nan)
        return np.concatenate([*means, means[0] - values[:, :1]], axis=-1)

    def _read(
        self, said: Observations, name: str, measure: str, entities: Sequence[str]
    ) -> list[float] | float:
        """The entity's own, or the mean over those linked to it, or else over all."""
        source, kind = self._pack.sources[name], self._pack.target.kind
        numbers = {
            key: value for key, one in said[name].items() if isinstance(value := one.get(measure), float)
        }
        if source.key == kind:
            return [numbers.get(entity, np.nan) for entity in entities]
        if not (links := [link for link, one in source.measures.items() if one.link == kind]):
            return sum(numbers.values()) / len(numbers) if numbers else np.nan
        linked: dict[str, list[float]] = {}
        for key, value in numbers.items():
            for link in links:
                for entity in named if isinstance(named := said[name][key].get(link), list) else ():
                    linked.setdefault(entity, []).append(value)
        return [sum(own) / len(own) if (own := linked.get(entity)) else np.nan for entity in entities]
