"""What the process must leave alone while a window is worked on."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large window makes so many objects that the collector would walk all the stream's state many times.

    >>> with collector_paused():
    ...     gc.isenabled()
    False
    >>> gc.isenabled()
    True
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@contextmanager
def one_thread() -> Iterator[None]:
    """For linear algebra. More are far slower on matrices this small, and would change sums' last bits."""
    threaded = [(pool, count) for pool in _pools() if (count := pool.get_num_threads()) != 1]
    try:
        for pool, _ in threaded:
            pool.set_num_threads(1)
        yield
    finally:
        for pool, count in threaded:
            pool.set_num_threads(count)


def _pools() -> list[Any]:
    """A plug-in model may bring a library of its own, so they are looked for again after any import."""
    return _found(len(sys.modules))


@lru_cache(1)
def _found(modules: int) -> list[Any]:
    return list(ThreadpoolController().lib_controllers)
