import pytest

from tests.sources.reading import Plant


@pytest.fixture
def plant(tmp_path):
    return Plant(tmp_path)
