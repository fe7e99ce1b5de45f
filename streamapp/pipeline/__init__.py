"""The stages in order: for one stream's snapshots, and for raw messages without Kafka."""

from streamapp.pipeline.stream import Pipeline

__all__ = ["Pipeline"]
