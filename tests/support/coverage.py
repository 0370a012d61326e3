"""Reports Verilator's line coverage from the folder that LITENPU_COVERAGE named; `make coverage`.

A point is a block or a branch of the generated Verilog. A module's copies share their points.
"""

import re
import sys
from collections import Counter
from pathlib import Path


def counts(build):
    """How often each (module, line, column, kind) ran, over all the tests of one build."""
    total = Counter()
    for path in build.glob("*.dat"):
        for text, count in re.findall(r"(?m)^C '(.*)' (\d+)$", path.read_text()):
            point = dict(field.split("\x02") for field in text.split("\x01")[1:])
            module = re.sub(r"^\w+/|_[0-9a-f]{6}$", "", point["page"])
            total[module, int(point["l"]), point["n"], point["o"]] += int(count)
    return total


def main(folder):
    (build,) = Path(folder).iterdir()
    points, lines = counts(build), (build / "top.v").read_text().splitlines()
    missed = sorted(point for point, count in points.items() if not count)
    for module, line, _, kind in missed:
        print(f"{build / 'top.v'}:{line}: {module}: {kind} never ran: {lines[line].strip()}")
    sizes, holes = (Counter(point[0] for point in chosen) for chosen in (points, missed))
    sizes["all"], holes["all"] = len(points), len(missed)
    for module, size in sizes.items():
        print(f"{module:32}{size - holes[module]:6} of {size:4}{1 - holes[module] / size:9.1%}")


if __name__ == "__main__":
    main(sys.argv[1])
