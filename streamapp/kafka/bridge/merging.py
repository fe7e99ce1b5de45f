"""Merges the partitions of a topic into one stream that is as orderly as each of them."""

import heapq
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

LOOKAHEAD = 8


class Item(NamedTuple):
    """One record of the user's topic."""

    partition: int
    offset: int
    times: list[float]
    lines: list[bytes]
    """Its readings, and what stands in for those that could not be read."""


def merge(
    queues: Mapping[int, deque[Item]], drained: Collection[int], idle: Collection[int], lateness: float = 0
) -> Iterator[Item]:
    """Takes the earliest head for as long as no partition could still bring an earlier one.

    Each partition keeps its own order, so what has been taken is always a prefix of it, and the offsets
    alone say where to go on. `drained` partitions have been read to their end; `idle` ones are not awaited.

    >>> queues = {p: deque(Item(p, 0, [t], []) for t in times) for p, times in enumerate([[1, 4], [2, 3, 5]])}
    >>> [item.times[0] for item in merge(queues, drained={0, 1}, idle=())]
    [1, 2, 3, 4]
    """
    heads: list[tuple[float, int]] = []
    waiting = list(queues)
    while True:
        blocked = False
        for partition in waiting:
            queue = queues[partition]
            while queue and not queue[0].times:
                yield queue.popleft()
            if len(queue) > (0 if partition in drained else LOOKAHEAD):
                heapq.heappush(heads, (_due(queue, lateness), partition))
            else:
                blocked |= partition not in idle
        if blocked or not heads:
            return
        waiting = [heapq.heappop(heads)[1]]
        yield queues[waiting[0]].popleft()


def _due(queue: deque[Item], lateness: float) -> float:
    """The head's time, unless it would make most of what follows late: a fast clock must stall nothing."""
    time = queue[0].times[0]
    following = sorted(item.times[0] for item in islice(queue, 1, LOOKAHEAD + 1) if item.times)
    return following[0] if following and following[len(following) // 2] + lateness < time else time
