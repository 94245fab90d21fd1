"""What a job costs, in time or in instructions."""

import math
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path


def best_times(
    *jobs: Callable[[], object], rounds: int = 7, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """In seconds. The jobs take turns, so that they meet the same machine."""
    best = [math.inf] * len(jobs)
    for index, job in list(enumerate(jobs)) * rounds:
        began = clock()
        job()
        best[index] = min(best[index], clock() - began)
    return best


def instructions(*command: object) -> list[int]:
    """The total of each of Callgrind's dumps. The command may begin with its options."""
    with tempfile.NamedTemporaryFile() as counts:
        valgrind = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={counts.name}"]
        subprocess.run([*valgrind, *map(str, command)], stdout=subprocess.DEVNULL, check=True)
        return list(map(int, re.findall(r"^totals: ([1-9]\d*)", Path(counts.name).read_text(), re.MULTILINE)))
