"""Writes a made-up week with surges on Tuesday and Saturday.

generated-week.csv is its traffic, as Grafana exports it. generated-history.csv has the metrics of a simulated fleet
that served it under hpa.yaml, with noise.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import trimtab

week = trimtab.scenario("daily", rate=300, bin="2m", noise=0.025)
times = pd.date_range("2024-03-04", periods=len(week), freq="2min")
rate = week.rate.copy()
for start, height in (("2024-03-05 14:00", 1200), ("2024-03-09 18:30", 1000)):
    minutes = (times - pd.Timestamp(start)).total_seconds() / 60
    rate *= 1 + np.interp(minutes, [0, 6, 18, 40, 80], [0, 0.25, 1, 0.8, 0]) * height / 500
export = pd.DataFrame({"Time": times, "checkout req/s": rate.round().astype(int)})
export.to_csv(Path(__file__).with_name("generated-week.csv"), index=False)

fleet = {"startup": "60s", "max_wait": "10s", "idle_utilization": 0.05, "threshold": "1s", "slots": 8, "spread": 0.6}
here, random = Path(__file__).parent, np.random.default_rng(0)
ticks = trimtab.simulate(
    here / "hpa.yaml", here / "generated-week.csv", capacity=50, routing="random", **fleet
).to_pandas()
minutes_of = ticks.resample("1min")
means, counts = minutes_of.mean(numeric_only=True), minutes_of.first()
history = {
    "rate": means.demand.round().astype(int),
    "replicas": counts.requested,
    "ready": counts.ready,
    "utilization": (means.utilization * random.normal(1, 0.02, len(means))).clip(upper=1).round(3),
    "in_flight": (means.in_flight * random.normal(1, 0.02, len(means))).round().astype(int),
    "slow": (random.poisson(minutes_of.slow.sum()) / 60).round(2),
}
pd.DataFrame(history).to_csv(here / "generated-history.csv", date_format="%Y-%m-%dT%H:%MZ")
