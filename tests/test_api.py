"""docs/api.md, run as written."""

import doctest
import re
from pathlib import Path

import streamapp

PAGE = Path(__file__).parents[1] / "docs" / "api.md"


def test_the_examples_give_what_the_page_shows():
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert (failed, attempted > 15) == (0, True)


def test_every_public_name_exists_and_is_documented():
    page = PAGE.read_text(encoding="utf-8")
    for name in streamapp.__all__:
        assert getattr(streamapp, name).__name__ == name
        assert re.search(rf"\b{name}\b", page), name
