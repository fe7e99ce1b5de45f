"""What the process must leave alone while a window is worked on."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def undisturbed() -> Iterator[None]:
    """One thread for linear algebra, and no collection of cycles. Both are put back afterwards.

    More threads are far slower on matrices this small, and would change the last bits of sums. And a large
    window makes so many records that the collector would walk all the stream's state several times over.

    >>> with undisturbed():
    ...     gc.isenabled()
    False
    >>> gc.isenabled()
    True
    """
    threaded = [(pool, count) for pool in _pools() if (count := pool.get_num_threads()) != 1]
    collecting = gc.isenabled()
    gc.disable()
    try:
        for pool, _ in threaded:
            pool.set_num_threads(1)
        yield
    finally:
        for pool, count in threaded:
            pool.set_num_threads(count)
        if collecting:
            gc.enable()


def _pools() -> list[Any]:
    """A plug-in model may bring a library of its own, so they are looked for again after any import."""
    return _found(len(sys.modules))


@lru_cache(1)
def _found(modules: int) -> list[Any]:
    return list(ThreadpoolController().lib_controllers)
