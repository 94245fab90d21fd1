"""What a rule has learned reaches a live controller: from a simulation, or from a snapshot that is hours old."""

import json

import numpy as np
import pandas as pd
import pytest
import trimtab
from trimtab._cli import main

MINUTE_MS, DAY = 60_000, 1440
START_MS = 1_800_000_000_000
FLEET = {"max": 200, "interval": "1m", "startup": "1m"}
AUTO = trimtab.Policy.from_dict(
    FLEET | {"rules": [{"auto": {"rate": "rate", "backlog": "depth", "capacity": 10, "max_wait": "0s", "loss": 0.01}}]}
)


def demand(days):
    """A rate for each minute: noisy, and twice as high for twenty minutes every six hours."""
    minutes = np.arange(days * DAY)
    return 200 * np.random.default_rng(1).lognormal(0, 0.08, len(minutes)) * np.where(minutes % 360 < 20, 2, 1)


def trace(rates):
    index = pd.to_datetime(START_MS + np.arange(len(rates)) * MINUTE_MS, unit="ms", utc=True)
    return pd.Series(rates, index=index, name="rate")


def live(controller, rates, first, *, before_step=lambda _, controller: controller):
    """Replica-minutes and lost work, from minute `first` on, on a clock that starts at 0."""
    requested = ready = 25
    cost = lost = 0
    for minute, rate in enumerate(rates[first:], 1):
        cost, lost = cost + requested, lost + max(rate - 10 * ready, 0)
        controller = before_step(minute, controller)
        times = {"t_ms": minute * MINUTE_MS, "unix_ms": START_MS + (first + minute) * MINUTE_MS}
        desired = controller.step(**times, replicas=requested, ready=ready, metrics={"rate": rate, "depth": 0}).desired
        requested, ready = desired, min(requested, desired)
    return cost, lost


@pytest.mark.parametrize("downtime", [0, 3 * DAY + 500])
def test_a_controller_starts_where_a_simulation_of_its_history_left_off(downtime):
    rates, first = demand(19), 14 * DAY + downtime
    rates = rates[: first + DAY]
    saved = trimtab.simulate(AUTO, trace(rates[: 14 * DAY]), capacity=10).snapshot()
    veteran = trimtab.Controller(AUTO)
    live(veteran, rates[:first], 0)

    def started(snapshot, **clock):
        return live(trimtab.Controller.restore(AUTO, snapshot, now_ms=0, **clock), rates, first)

    cost, lost = started(saved, unix_ms=START_MS + first * MINUTE_MS)
    true_cost, true_lost = started(veteran.snapshot(), downtime_ms=0)
    novice_lost = live(trimtab.Controller(AUTO), rates, first)[1]
    print(f"cost {cost / true_cost:.3f}, loss {lost / true_lost:.2f}; without it, loss {novice_lost / true_lost:.2f}")
    assert cost == pytest.approx(true_cost, rel=0.05)
    assert lost == pytest.approx(true_lost, rel=0.15)
    assert lost < novice_lost
    if downtime:
        assert lost < started(saved)[1], "an unknown downtime should put the daily pattern out of step"


def test_saving_every_six_hours_is_enough_for_auto():
    rates, saved = demand(14), []

    def power_cuts(minute, controller):
        """One each day, at the worst time: just before a save."""
        if minute % DAY == 459:
            now = {"now_ms": minute * MINUTE_MS, "unix_ms": START_MS + minute * MINUTE_MS}
            return trimtab.Controller.restore(AUTO, saved[-1], **now)
        if minute % 360 == 100:
            saved.append(controller.snapshot())
        return controller

    cost, lost = live(trimtab.Controller(AUTO), rates, 0, before_step=power_cuts)
    true_cost, true_lost = live(trimtab.Controller(AUTO), rates, 0)
    print(f"cost {cost / true_cost:.3f}, loss {lost / true_lost:.2f}")
    assert cost == pytest.approx(true_cost, rel=0.05)
    assert lost < 1.5 * true_lost


def test_the_command_leaves_a_dated_snapshot_that_takes_no_zero_for_a_pause(tmp_path):
    policy, history, path = tmp_path / "policy.yaml", tmp_path / "history.csv", tmp_path / "app.snapshot"
    rules = [{kind: {"metric": "rate", "per_replica": 10}} for kind in ("forecast", "total")]
    policy.write_text(json.dumps({"min": 0, "max": 99, "interval": "7m", "rules": rules}))
    trace(demand(15)).rename_axis("time").to_csv(history)
    assert main(["simulate", str(policy), str(history), "--capacity", "10", "--snapshot", str(path)]) == 0
    assert path.stat().st_mtime * 1000 == START_MS + 15 * DAY // 7 * 7 * MINUTE_MS

    # A host whose clock is Unix time need not say how long ago that was.
    controller, now_ms = (
        trimtab.Controller.restore(trimtab.load(policy), path.read_bytes()),
        START_MS + 16 * DAY * MINUTE_MS,
    )
    decision = controller.step(t_ms=now_ms, replicas=0, metrics={"rate": 5})
    assert (decision.state, decision.desired > 20) == ("running", True)


def test_calendar_time_that_cannot_give_the_downtime_leaves_it_unknown():
    dated, undated = trimtab.Controller(AUTO), trimtab.Controller(AUTO)
    dated.step(t_ms=0, unix_ms=START_MS, replicas=3, metrics=[9, 0])
    undated.step(t_ms=0, replicas=3, metrics=[9, 0])
    for saved in (dated.snapshot(), undated.snapshot()):
        by_calendar = trimtab.Controller.restore(AUTO, saved, now_ms=5, unix_ms=START_MS - 1)
        assert by_calendar.snapshot() == trimtab.Controller.restore(AUTO, saved, now_ms=5).snapshot()
    for clock in ({}, {"now_ms": 0, "downtime_ms": 0}):
        with pytest.raises(ValueError, match="unix_ms: needs now_ms"):
            trimtab.Controller.restore(AUTO, dated.snapshot(), unix_ms=START_MS, **clock)
