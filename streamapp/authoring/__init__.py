"""Writing a pack and finding its mistakes: `streamapp init` and `streamapp check`."""
