"""What reading, logging and tables cost in CPU time, each beside a yardstick. Arguments are more CSV files to read."""

import contextlib
import io
import itertools
import json
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd
import trimtab
from cost import best_times
from trimtab._cli import main

CASES = Path(__file__).resolve().parent.parent / "tests/python/cases/files"
POLICY = trimtab.Policy.from_dict({"max": 100, "rules": [{"total": {"metric": "rps", "per_replica": 30}}]})
DATES = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f+01:00", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S", "%s")


def compare(label: str, *runs: Callable[[], object], repeats: int = 7) -> None:
    """The best time of each, taken in turn, and the ratio of the first to the last."""
    best = [1000 * seconds for seconds in best_times(*runs, rounds=repeats)]
    print(f"| {label} |", *(f"{ms:.1f} ms |" for ms in best), f"{best[0] / best[-1]:.1f} |")


def manifests(case: str, *names: str) -> Callable[[int], str]:
    def repeated(count: int) -> str:
        copies = [(CASES / case).read_text()] * count
        for name in names:
            copies = [re.sub(rf"\b{name}\b", f"{name}{number}", text) for number, text in enumerate(copies)]
        return "---\n".join(copies)

    return repeated


def pods(count: int) -> str:
    points = [[[1_700_000_000 + 60 * (20 * pod + at), "1"] for at in range(30)] for pod in range(count)]
    return json.dumps([{"metric": {"pod": str(pod)}, "values": values} for pod, values in enumerate(points)])


def check(path: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if main(["check", str(path)]) != 0:
            raise SystemExit(f"{path} was refused")


def read(path: Path) -> None:
    trimtab.read_trace(path, kind=None if path.read_text().startswith("192") else "rate", column="*")


def against_pandas(label: str, path: Path, layout: str = "ISO8601") -> None:
    def with_dates() -> object:
        times = pd.read_csv(path).iloc[:, 0]
        return pd.to_datetime(times, unit="s") if layout == "%s" else pd.to_datetime(times, format=layout)

    compare(label, partial(trimtab.read_trace, path), partial(pd.read_csv, path), with_dates)


def drive(log: Path | IO[bytes] | None = None) -> None:
    step = trimtab.Controller(POLICY, log=log).step
    for tick in range(50_000):
        step(t_ms=15_000 * tick, replicas=9, metrics={"rps": tick * 7.1 % 500})


INPUTS = {
    "HPAs, each with its Deployment": (100, manifests("replicas-in-workload.yaml", "shop"), check),
    "Knative Services": (200, manifests("knative-spare-pod.yaml", "transcribe"), check),
    "CloudFormation templates": (50, manifests("aws-step-never-fires.yaml", "Target", "app", "Grow", "Shrink"), check),
    "Prometheus series of pods that come and go": (100, pods, read),
    "Copies of an access log of 40 lines": (500, lambda count: (CASES / "access-log.log").read_text() * count, read),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        small, large, log = (Path(folder, name) for name in ("small", "large", "log"))
        print("read_trace, read_csv, and read_csv with to_datetime:")
        for name in sys.argv[1:]:
            against_pandas(Path(name).name, Path(name))
        for layout, rows in itertools.product(DATES, (2000, 200_000)):
            times = pd.date_range("2024-03-14", periods=rows, freq="10s", name="time").strftime(layout)
            pd.DataFrame({"requests": [row * 7919 % 1000 for row in range(rows)]}, times).to_csv(large)
            against_pandas(f"{rows:,} rows of `{times[0]}`", large, "ISO8601" if layout.startswith("%Y") else layout)
        print("Against 50,000 steps without a log, or simulate alone:")
        drive(log)
        compare("`read_log` of as many", partial(trimtab.read_log, log), drive)
        compare("With a log in a file", partial(drive, log), drive)
        compare("With a log in memory", lambda: drive(io.BytesIO()), drive)
        simulate = partial(trimtab.simulate, POLICY, trimtab.scenario("daily", duration="28d", bin="10s"), capacity=40)
        compare("`simulate`, then `to_pandas`", lambda: simulate().to_pandas(), simulate)
        print("Ten times as many, and the count:")
        for label, (count, make, run) in INPUTS.items():
            small.write_text(make(count))
            large.write_text(make(10 * count))
            compare(f"{label} | {count:,}", partial(run, large), partial(run, small), repeats=2)
