"""The peer: a Faust agent that counts raw messages and does nothing else. Prints its messages per second."""

import asyncio
import sys
import tempfile
import time

import faust


async def main(broker: str, topic: str, messages: int, folder: str) -> None:
    app = faust.App(
        f"idle-{topic}",
        broker=f"kafka://{broker}",
        web_enabled=False,
        topic_disable_leader=True,
        datadir=folder,
    )
    rate: asyncio.Future[float] = asyncio.Future()

    @app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"))
    async def count(stream: faust.StreamT[bytes]) -> None:
        seen = 0
        async for _ in stream:
            seen += 1
            if seen == 1:
                started = time.perf_counter()
            elif seen == messages:
                rate.set_result(messages / (time.perf_counter() - started))

    await app.start()
    print(await rate)
    await app.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), scratch))
