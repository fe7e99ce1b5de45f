"""Times a workbook at scale 1 and scale 10, beside the same rows as CSV, and the refusal of one too large.

python -m benchmarks.files.workbooks
"""

import argparse
import random
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from streamapp.errors import StreamappError
from streamapp.sources.files import read_messages, workbooks
from tests.sources.reading import Plant
from tests.sources.workbooks import workbook

TARGET = 13
HEADER = ["time", "machine", "speed", "temp", "state", "note"]


def table(count, first_year):
    """Simulated: ten machines, each ten minutes. No two tables share a time, so none is remembered."""
    rng, start = random.Random(0), datetime.fromisoformat(f"{first_year}-01-01")
    return [
        [
            start + timedelta(minutes=n // 10 * 10),
            f"m{n % 10}",
            round(rng.gauss(50, 9), 2),
            rng.randrange(90),
            "on",
            f"n{n}",
        ]
        for n in range(count)
    ]


def seconds(pack, path, rows):
    start = time.process_time()
    assert sum(message.readings for message in read_messages(pack, path)) == rows
    return time.process_time() - start


def refusal_seconds(pack, path):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/large.xml", b" " * workbooks.MAX_BYTES)
    start = time.process_time()
    with suppress(StreamappError):
        read_messages(pack, path)
        raise AssertionError("it was not refused")
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    count = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        plant = Plant(Path(folder))
        pack = plant.pack(timezone="UTC", columns={"temp_c": "temp", "state": "state"})
        seconds(pack, plant.write(workbook({"warm-up": [HEADER, *table(100, 1990)]}), "r.xlsx"), 100)
        spent = {}
        shapes = {"scale 1": (1, 1), "10 times the rows": (10, 1), "10 times the sheets": (1, 10)}
        for year, (name, (scale, sheets)) in enumerate(shapes.items(), 2000):
            rows = table(count * scale * sheets, year)
            size = len(rows) // sheets
            path = plant.write(
                workbook({f"s{n}": [HEADER, *rows[n * size :][:size]] for n in range(sheets)}), "r.xlsx"
            )
            spent[name] = seconds(pack, path, len(rows))
            text = "\n".join(",".join(map(str, row)) for row in [HEADER, *table(len(rows), year + 10)])
            as_csv = seconds(pack, plant.write(text), len(rows))
            print(
                f"{name:20} {len(rows):8,} rows {spent[name]:6.2f} s, "
                f"{spent[name] / as_csv:.1f} times the CSV"
            )
        refusal = refusal_seconds(pack, path)
    growth = max(spent.values()) / spent["scale 1"]
    print(f"growth {growth:.1f} (target at most {TARGET}); past the limit, refused in {refusal:.3f} s")
    return int(growth > TARGET)


if __name__ == "__main__":
    sys.exit(main())
