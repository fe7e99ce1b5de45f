"""Domain packs: an ontology and a `pack.toml` that say everything particular to one problem."""

from streamapp.domains.loading import BUILT_IN, load_pack
from streamapp.domains.pack import Pack

__all__ = ["BUILT_IN", "Pack", "load_pack"]
