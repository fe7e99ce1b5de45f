"""Array types, and state for the classes that hold nothing but arrays and plain values."""

from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamapp.state.encoding import State

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Random: TypeAlias = np.random.Generator


class Stored:
    """Saves the attributes named in ``stored``: arrays, numbers, and other objects that have a state."""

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
