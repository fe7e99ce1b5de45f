import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_architecture_page_lists_the_package_as_it_is():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = page.partition("| In `streamapp/` |")[2].partition("\n\n")[0].splitlines()[2:]
    listed = {name for row in rows for name in re.findall(r"`([\w.]+)/?`", row.split("|")[1])}
    package = ROOT / "streamapp"
    present = {path.name for path in package.glob("[a-z]*.py")}
    present |= {path.parent.name for path in package.glob("*/__init__.py")}
    assert listed == present
