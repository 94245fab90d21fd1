"""Scans 40 services with 14 days each, in a real Prometheus. Exits 1 if that takes two minutes, or skips any."""

import sys
import tempfile
import time
from pathlib import Path

import trimtab
from backfilled import START, Service, dump, prometheus

DAYS, SERVICES = 14, [Service(f"svc{n}", target=30 + n, size=1.5 + n % 4 / 2) for n in range(40)]


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder, prometheus(Path(folder), SERVICES, DAYS) as url:
        clock, cpu = time.perf_counter(), time.process_time()
        result = trimtab.scan(dump(SERVICES), url, price=0.04, start=START, end=START + DAYS * 86_400)
        clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    judged = sum(entry["reason"] is None for entry in result.summary)
    print(f"{judged} of {len(SERVICES)} services judged in {clock:.0f} s (target: under 120), with {cpu:.0f} s of CPU")
    return clock < 120 and judged == len(SERVICES)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
