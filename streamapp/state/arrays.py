"""Array types, and state for the classes that hold nothing but arrays and plain values."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamapp.state.encoding import State

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Random: TypeAlias = np.random.Generator


class Stored:
    """Saves arrays, numbers and other objects that have a state, under the keys listed in ``stored``.

    Each key is read from the attribute of that name. A test pins the keys, as part of the format.
    """

    stored: ClassVar[tuple[str, ...]] = ()

    def state(self) -> State:
        values = {name: getattr(self, name) for name in self.stored}
        return {name: v.state() if isinstance(v, Stored) else _copy(v) for name, v in values.items()}

    def restore(self, state: State) -> None:
        for name in self.stored:
            if isinstance(part := getattr(self, name), Stored):
                part.restore(state[name])
            else:
                setattr(self, name, _copy(state[name]))


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray | list | dict) else value


def matching(now: Sequence[Hashable], before: Sequence[Hashable]) -> Ints:
    """For each name, its place among the earlier names, or -1. A repeated name takes each place once.

    >>> matching(["b", "c", "b", "b"], ["b", "a", "b"])
    array([ 0, -1,  2, -1])
    """
    places: dict[Hashable, list[int]] = {}
    for place, name in enumerate(before):
        places.setdefault(name, []).append(place)
    return np.array([places[name].pop(0) if places.get(name) else -1 for name in now], np.int64)


def carry_over(new: NDArray[Any], old: NDArray[Any], *places: Ints | None) -> None:
    """Copies what has a place in the old array. `places` come from `matching`, one for each leading axis.

    >>> carry_over(new := np.zeros((2, 2), int), np.array([[1, 2], [3, 4]]), None, np.array([1, -1]))
    >>> new.tolist()
    [[2, 0], [4, 0]]
    """
    axes = [np.arange(size) if own is None else own for own, size in zip(places, new.shape, strict=False)]
    new[np.ix_(*(np.flatnonzero(own >= 0) for own in axes))] = old[np.ix_(*(own[own >= 0] for own in axes))]


def or_zero(values: Floats) -> Floats:
    """With 0 for NaN. On small arrays this is several times quicker than `np.nan_to_num`."""
    return np.where(np.isnan(values), 0.0, values)


def median(values: Floats) -> Floats:
    """Along the first axis, of values without NaN. On small arrays `np.median` is ten times slower.

    >>> median(np.array([[4.0, 1], [1, 1], [2, 7], [9, 0]]))
    array([3., 1.])
    """
    ordered = np.sort(values, axis=0)
    middle: Floats = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return middle
