import pytest

from tests.authoring.samples import Newcomer
from tests.sources.reading import Plant


@pytest.fixture
def user(tmp_path, capsys):
    return Newcomer(tmp_path, capsys)


@pytest.fixture
def plant(tmp_path):
    return Plant(tmp_path)
