"""CSV, JSON Lines and Parquet files, read into input messages through a pack's column mappings."""

from streamapp.sources.files.reading import read_messages

__all__ = ["read_messages"]
