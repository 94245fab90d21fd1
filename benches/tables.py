"""What traces, logs and tables cost in CPU time, each beside a yardstick. Arguments are more CSV files to read."""

import io
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd
import trimtab

POLICY = trimtab.Policy.from_dict({"max": 100, "rules": [{"total": {"metric": "rps", "per_replica": 30}}]})
DATES = ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f+01:00", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S", "%s")
STEPS = 50_000


def compare(label: str, ours: Callable[[], object], yardstick: Callable[[], object]) -> None:
    """The best of seven runs of each, taken in turn."""
    times: tuple[list[float], list[float]] = [], []
    for run, taken in [*zip((ours, yardstick), times, strict=True)] * 7:
        began = time.process_time()
        run()
        taken.append(1000 * (time.process_time() - began))
    first, second = map(min, times)
    print(f"| {label} | {first:.1f} ms | {second:.1f} ms | {first / second:.2f} |")


def drive(log: Path | IO[bytes] | None) -> None:
    step = trimtab.Controller(POLICY, log=log).step
    for tick in range(STEPS):
        step(t_ms=15_000 * tick, replicas=9, metrics={"rps": tick * 7.1 % 500})


def against_pandas(label: str, path: Path, layout: str = "ISO8601") -> None:
    def with_dates() -> object:
        times = pd.read_csv(path).iloc[:, 0]
        return pd.to_datetime(times, unit="s") if layout == "%s" else pd.to_datetime(times, format=layout)

    compare(f"`read_trace`, {label}; `read_csv`", partial(trimtab.read_trace, path), partial(pd.read_csv, path))
    compare("The same; `read_csv` and `to_datetime`", partial(trimtab.read_trace, path), with_dates)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:]:
        against_pandas(Path(name).name, Path(name))
    with tempfile.TemporaryDirectory() as folder:
        path, log = Path(folder, "trace.csv"), Path(folder, "app.log")
        for layout, rows in ((layout, rows) for layout in DATES for rows in (2000, 200_000)):
            times = pd.date_range("2024-03-14", periods=rows, freq="10s").strftime(layout)
            pd.DataFrame({"time": times, "requests": [row * 7919 % 1000 for row in range(rows)]}).to_csv(
                path, index=False
            )
            against_pandas(f"{rows:,} rows of `{times[0]}`", path, "ISO8601" if layout.startswith("%Y") else layout)
        drive(log)
        compare(f"`read_log`, {STEPS:,} rows; as many steps", lambda: trimtab.read_log(log), lambda: drive(None))
        compare(f"{STEPS:,} steps with a log in a file; with none", lambda: drive(log), lambda: drive(None))
        compare(f"{STEPS:,} steps with a log in memory; with none", lambda: drive(io.BytesIO()), lambda: drive(None))
    simulate = partial(trimtab.simulate, POLICY, trimtab.scenario("daily", duration="28d", bin="10s"), capacity=40)
    compare("`simulate` and `to_pandas`; `simulate`", lambda: simulate().to_pandas(), simulate)
