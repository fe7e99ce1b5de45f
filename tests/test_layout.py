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


# `peers` needs rustdl, which nothing else does.
@pytest.mark.parametrize(
    "path", sorted(p for p in ROOT.glob("benchmarks/*/*.py") if p.stem != "peers"), ids=lambda p: p.stem
)
def test_each_benchmark_still_finds_what_it_imports(path):
    assert importlib.import_module(f"benchmarks.{path.parent.name}.{path.stem}").__doc__
