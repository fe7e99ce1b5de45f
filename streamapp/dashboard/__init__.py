"""The web page and its JSON API. It reads the output topics and nothing else of a worker."""
