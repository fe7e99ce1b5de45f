"""The error that users are meant to read."""


class StreamappError(Exception):
    """Bad usage, input or surroundings. The command line prints the message alone and exits 2."""
