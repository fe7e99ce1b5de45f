"""Counts what is on the topics, as it arrives: the in-memory broker soon forgets."""

from collections import Counter
from collections.abc import Iterable

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from streamapp.kafka.client.cluster import REQUEST_TIMEOUT_S
from streamapp.kafka.client.reading import reader
from streamapp.kafka.client.settings import KafkaSettings

_OUTPUTS = ("snapshots", "drift", "predictions")


class Tally:
    def __init__(self, settings: KafkaSettings, sources: Iterable[str]) -> None:
        self.counts = dict.fromkeys(("readings", *_OUTPUTS), 0)
        self._names = {settings.topic(source): "readings" for source in sources}
        self._names |= {settings.topic(name): name for name in _OUTPUTS}
        self._read_to: Counter[tuple[str | None, int | None]] = Counter()
        self._consumer = reader(settings)
        self._partitions = [
            TopicPartition(topic, number, OFFSET_BEGINNING)
            for topic in self._names
            for number in self._consumer.list_topics(topic, REQUEST_TIMEOUT_S).topics[topic].partitions
        ]
        self._consumer.assign(self._partitions)

    def count(self, wait_s: float = 0) -> None:
        """Takes in what has arrived."""
        for record in self._consumer.consume(100_000, wait_s):
            place, offset, value = (record.topic(), record.partition()), record.offset() or 0, record.value()
            if error := record.error():
                if error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                self._read_to[place] = offset
                continue
            self._read_to[place] = offset + 1
            if (name := self._names[record.topic() or ""]) != "readings":
                self.counts[name] += 1
            elif value and value.startswith(b"["):
                self.counts[name] += len(msgspec.json.decode(value, type=list[msgspec.Raw]))

    def finish(self) -> None:
        """Reads every partition to its present end."""
        for partition in self._partitions:
            _, end = self._consumer.get_watermark_offsets(partition, REQUEST_TIMEOUT_S)
            while self._read_to[partition.topic, partition.partition] < end:
                self.count(0.05)
        self._consumer.close()
