"""Prints the first drift event and the first forecast of a domain, with a plain Kafka client."""

import json
import os
import uuid

from confluent_kafka import Consumer

prefix = os.environ.get("STREAMAPP_PREFIX", "machines")
consumer = Consumer(
    {
        "bootstrap.servers": os.environ["STREAMAPP_BROKER"],
        "group.id": str(uuid.uuid4()),
        "auto.offset.reset": "earliest",
        "topic.metadata.refresh.interval.ms": 1000,  # The worker may not have created the topics yet.
    }
)
lines = {
    f"{prefix}.predictions": "Forecast from {window_start}: {entity} will be {label} in {horizon_s} s",
    f"{prefix}.drift": "Drift at {window_start}: {summary}",
}
consumer.subscribe(list(lines))
while lines:
    message = consumer.poll(1)
    if message and not message.error() and message.topic() in lines:
        print(lines.pop(message.topic()).format(**json.loads(message.value())))
consumer.close()
