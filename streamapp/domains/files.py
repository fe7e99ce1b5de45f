from streamapp.domains.mappings import Files

__all__ = ["Files"]
