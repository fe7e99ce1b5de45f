"""The two Faust agents."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import faust

from streamapp.kafka.worker.faust_overrides import App
from streamapp.kafka.worker.inbox import Fetched
from streamapp.kafka.worker.owner import Owner


def add_agents(
    app: App, topics: list[str], owners: Mapping[int, Owner], on_taken: Callable[[int], None]
) -> None:
    # Carries partition numbers. The snapshots wait in their partition, as Faust empties channels at will.
    closed_windows = app.channel()

    @contextmanager
    def stopping_on_error() -> Iterator[None]:
        """Faust would restart the agent, and go on from half-updated state."""
        try:
            yield
        except Exception as error:
            app.reader.fail(error)

    @app.agent(app.input_topics(topics), name="ingest")
    async def ingest(stream: faust.StreamT[dict[str, Fetched]]) -> None:
        with stopping_on_error():
            async for event in stream.events():
                number = event.message.partition
                if (owner := owners.get(number)) and (partition := owner.partition):
                    partition.receive(event.message.value)
                    partition.window()
                    owner.note_fetch(partition)
                    if partition.closed:
                        await closed_windows.send(value=number)
                on_taken(number)

    @app.agent(closed_windows, name="learner")
    async def learner(stream: faust.StreamT[int]) -> None:
        with stopping_on_error():
            async for number in stream:
                while (owner := owners.get(number)) and (partition := owner.partition) and partition.closed:
                    partition.learn(partition.closed.popleft())
                    owner.note_progress()
                    owner.commit_if_due()
                    await asyncio.sleep(0)
