import itertools
import random
from collections import deque

import pytest

from streamapp.kafka.bridge.merging import Item, merge


def merged(logs, rng, lateness=0):
    """With the partitions fetched in random order and amounts."""
    unread = {
        p: deque(Item(p, offset, times, []) for offset, times in enumerate(log)) for p, log in enumerate(logs)
    }
    queues, taken = {partition: deque() for partition in unread}, []
    while any(unread.values()):
        partition = rng.choice(list(unread))
        queues[partition] += [
            unread[partition].popleft() for _ in range(min(rng.randrange(30), len(unread[partition])))
        ]
        ended = {partition for partition, rest in unread.items() if not rest}
        taken += merge(queues, ended, ended, lateness)
    return taken


def disorder(times):
    return max(front - time for front, time in zip(itertools.accumulate(times, max), times, strict=True))


@pytest.mark.parametrize("seed", range(20))
def test_the_whole_is_no_less_orderly_than_its_partitions(seed):
    rng = random.Random(seed)
    jitter = rng.choice([0, 40])
    logs = [
        [
            [time + rng.uniform(0, jitter)] if rng.random() < 0.9 else []
            for time in sorted(rng.sample(range(1000), size))
        ]
        for size in (0, 3, 50, 300, 300)
    ]
    taken = merged(logs, rng, jitter)
    for partition, log in enumerate(logs):
        assert [item.offset for item in taken if item.partition == partition] == list(range(len(log)))
    assert disorder([time for item in taken for time in item.times]) <= jitter


@pytest.mark.parametrize("wrong", [10**6, -(10**6)])
def test_one_wrong_clock_makes_nothing_else_late(wrong):
    logs = [
        [[wrong if partition == 0 and time % 7 == 3 else time] for time in range(100)]
        for partition in range(3)
    ]
    times = [item.times[0] for item in merged(logs, random.Random(0))]
    assert len(times) == 300
    assert disorder([time for time in times if time != wrong]) == 0


def test_an_empty_partition_is_awaited_until_it_is_idle():
    queues = {0: deque([Item(0, 0, [5], [])]), 1: deque()}
    assert not list(merge(queues, drained={0, 1}, idle=()))
    assert len(list(merge(queues, drained={0, 1}, idle={1}))) == 1
