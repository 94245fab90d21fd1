from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from loop import Host, policy

JOBS = {"total": {"metric": "jobs", "per_replica": 1}}
DAYTIME = {"from": "0 8 * * *", "until": "0 18 * * *"}


def unix_ms(text, zone="UTC"):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp() * 1000)


def count_at(time_ms, **window):
    return Host(policy({"schedule": {"min": 30, **window}}), 5).step(unix_ms=time_ms).desired


def through(host, start, jobs):
    """The counts for one reading a step, from `start` on."""
    return [host.step([each], unix_ms=unix_ms(start) + n * host.interval_ms).desired for n, each in enumerate(jobs)]


@pytest.mark.parametrize("friday", ["2027-01-08", "2027-07-09"])
@pytest.mark.parametrize(("minutes", "count"), [(-1, 1), (0, 30), (7 * 60, 30), (9 * 60 - 1, 30), (9 * 60, 1)])
def test_friday_night_is_one_window_in_winter_and_summer(friday, minutes, count):
    time_ms = unix_ms(f"{friday} 17:00", "Europe/Berlin") + minutes * 60_000
    assert count_at(time_ms, **{"from": "0 17 * * FRI"}, until="0 2 * * SAT", zone="Europe/Berlin") == count


@pytest.mark.parametrize(
    ("utc", "count"),
    [
        ("2027-03-28 00:59", 1),
        ("2027-03-28 01:30", 30),
        ("2027-03-28 02:00", 1),
        ("2027-10-31 00:29", 1),
        ("2027-10-31 00:30", 30),
        ("2027-10-31 01:15", 30),
        ("2027-10-31 03:00", 1),
    ],
)
def test_a_start_that_the_clocks_skip_or_repeat_opens_once(utc, count):
    assert count_at(unix_ms(utc), **{"from": "30 2 * * *"}, until="0 4 * * *", zone="Europe/Berlin") == count


@pytest.mark.parametrize("start", ["2027-11-26", "2027-11-26 00:00", date(2027, 11, 26), datetime(2027, 11, 26)])
def test_a_one_off_window_opens_once(start):
    times = ["2027-11-25 23:59", "2027-11-26 00:00", "2027-11-27 00:00", "2028-11-26 12:00"]
    window = {"from": start, "until": "2027-11-27", "zone": "Asia/Kolkata"}
    assert [count_at(unix_ms(time, "Asia/Kolkata"), **window) for time in times] == [1, 30, 1, 1]


@pytest.mark.parametrize("floor", [{"multiple": 3}, {"multiple": "3x"}, {"min": "3x"}])
def test_a_multiple_is_of_the_count_at_opening(floor):
    host = Host(policy(JOBS, {"schedule": {**DAYTIME, **floor}}), 4)
    assert through(host, "2027-01-04 07:59:45", [4, 4, 4, 9, 20, 4]) == [4, 12, 12, 12, 20, 20]


def test_multiples_do_not_compound_over_windows_or_restarts():
    tripled = policy(JOBS, {"schedule": {**DAYTIME, "multiple": 3}}, {"schedule": {**DAYTIME, "multiple": 2}})
    assert through(Host(tripled, 4), "2027-01-04 07:59:45", [4] * 3) == [4, 12, 12]
    assert through(Host(tripled, 12), "2027-01-04 12:00", [4] * 3) == [12, 12, 12]


def test_a_floor_bypasses_limits_and_a_cap_beats_it():
    slow = {"up": {"limits": [{"replicas": 1, "per": "1m"}]}}
    floor, cap = {"schedule": {**DAYTIME, "min": 30}}, {"schedule": {**DAYTIME, "max": 20}}
    assert through(Host(policy(JOBS, floor, **slow), 4), "2027-01-04 12:00", [4]) == [30]
    capped = Host(policy(JOBS, floor, cap), 50).step([50], unix_ms=unix_ms("2027-01-04 12:00"))
    assert (capped.desired, capped.reason, list(capped.alerts)) == (20, "cap", ["at_maximum"])


def test_a_floor_wakes_the_workload_and_holds_while_the_signal_is_missing():
    sleeper = policy(JOBS, {"schedule": {**DAYTIME, "min": 3}}, min=0)
    assert through(Host(sleeper, 0), "2027-01-04 07:59:45", [0, None, 0]) == [0, 3, 3]


def test_without_calendar_time_the_fleet_grows_and_does_not_shrink():
    host = Host(policy(JOBS, {"schedule": {**DAYTIME, "min": 3}}, down={"window": "0s"}), 10)
    held = host.step([2])
    assert (held.desired, list(held.alerts)) == (10, ["signal_missing"])
    assert "calendar time is missing" in held.explain()
    assert host.step([20]).desired == 20


def test_calendar_time_is_carried_on_by_the_steady_clock():
    host = Host(policy({"schedule": {**DAYTIME, "min": 3}}), 1)
    closed = host.step(unix_ms=unix_ms("2027-01-04 07:59:30"))
    assert "is closed for another 30 s" in closed.explain()
    assert host.counts(2) == [1, 3]


@pytest.mark.parametrize(
    ("windows", "count", "alerts"),
    [
        ([{"min": 30}], 20, ["at_maximum"]),
        ([{"multiple": 5}], 20, ["at_maximum"]),
        ([{"min": 15}, {"max": 10}], 10, ["at_maximum"]),
        ([{"min": 20}], 20, []),
    ],
)
def test_a_floor_that_is_clipped_raises_an_alert_while_it_is(windows, count, alerts):
    host = Host(policy(JOBS, *({"schedule": {**DAYTIME, **window}} for window in windows), max=20), 5)
    for hour in (9, 10):
        decision = host.step([5], unix_ms=unix_ms(f"2027-01-08 {hour:02}:00"))
        assert (decision.desired, list(decision.alerts)) == (count, alerts)
    assert not host.step([5], unix_ms=unix_ms("2027-01-08 19:00")).alerts
