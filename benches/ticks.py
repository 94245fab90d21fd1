"""Instructions for a tick of the simulator, with and without the queueing model. Exits 1 past three times."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

TICKS = 20_000
# The rule's target, of a capacity of 10, and the ticks in each of the controller's intervals.
CASES = {"70% busy": (7, 1), "overloaded": (12, 1), "70% busy, a decision every second tick": (7, 2)}


def instructions(*arguments: object) -> int:
    with tempfile.NamedTemporaryFile() as counts:
        command = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={counts.name}", sys.argv[1]]
        subprocess.run([*command, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
        return int(re.findall(r"^totals: (\d+)", Path(counts.name).read_text(), re.MULTILINE)[0])


def main() -> bool:
    ratios = []
    for name, case in CASES.items():
        fluid, queueing = (
            (instructions(2 * TICKS, model, *case) - instructions(TICKS, model, *case)) / TICKS
            for model in ("fluid", "queueing")
        )
        ratios.append(queueing / fluid)
        print(f"{name:40} fluid {fluid:5.0f}  queueing {queueing:5.0f}  {ratios[-1]:.2f} times (target: at most 3)")
    return max(ratios) <= 3


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
