import os

import pytest


def unavailable(reason):
    """Skip on a user's machine, but never let CI pass without the test."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
