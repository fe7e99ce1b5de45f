import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_the_architecture_page_lists_the_package_as_it_is():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = page.partition("| In `streamapp/` |")[2].partition("\n\n")[0].splitlines()[2:]
    listed = {name for row in rows for name in re.findall(r"`([\w.]+)/?`", row.split("|")[1])}
    package = ROOT / "streamapp"
    present = {path.name for path in package.glob("[a-z]*.py")}
    present |= {path.parent.name for path in package.glob("*/__init__.py")}
    assert listed == present


# These import a peer (rustdl, Quix Streams) that is installed only to run them.
NEED_A_PEER = {"peers", "quix_app"}


@pytest.mark.parametrize(
    "path",
    sorted(path for path in ROOT.glob("benchmarks/*/*.py") if path.stem not in NEED_A_PEER),
    ids=lambda path: path.stem,
)
def test_each_benchmark_still_finds_what_it_imports(path):
    assert importlib.import_module(f"benchmarks.{path.parent.name}.{path.stem}").__doc__
