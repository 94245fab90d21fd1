"""Shadow mode, and the way into and out of it. core/tests/shadow.rs has the week-long comparison with a live run."""

import json
import sys

import pytest
import trimtab
from daemon.rig import constant, policy
from nginx_server import wait_until
from programs import output_of

DEMAND = {"total": {"metric": "jobs", "per_replica": 10, "limit": 10}}
AUTO = policy(
    interval="1s", startup="1s", rules=[{"auto": {"rate": "jobs", "capacity": 10, "max_wait": "1s", "loss": 0.01}}]
)


def test_a_shadow_changes_nothing_and_says_what_it_would_have_cost(daemon):
    daemon.start({"w": daemon.workload("w", count=20, jobs=50, mode="shadow", policy=policy(rules=[DEMAND]))})
    wait_until(lambda: daemon.decision("w").get("replicas") == 5)
    assert [daemon.metric(f"{name}_replicas", "w") for name in ("shadow_desired", "desired", "requested")] == [
        5,
        None,
        20,
    ]
    before = daemon.status("w")["shadow"]
    daemon.decide("w", 3)
    daemon.kill()
    daemon.start()
    daemon.decide("w", 3)
    after = daemon.status("w")["shadow"]
    seconds = after["seconds"] - before["seconds"]
    assert after["real_replica_seconds"] - before["real_replica_seconds"] == pytest.approx(20 * seconds)
    assert after["replica_seconds"] - before["replica_seconds"] == pytest.approx(5 * seconds, rel=0.3)
    assert daemon.metric("shadow_replica_seconds_total", "w") >= after["replica_seconds"] > 0
    said = daemon.command("status", f"127.0.0.1:{daemon.port}").stdout
    assert "would have run" in said
    assert "on average where 20.0 ran" in said
    daemon.stop()
    assert daemon.sets("w") == []
    assert set(daemon.replayed("w").replicas) == {5, 20}


def test_a_reading_for_each_replica_is_that_of_the_modelled_fleet(daemon):
    cpu = policy(startup="200ms", warmup=0, rules=[{"target": {"metric": "jobs", "value": 0.4}}])
    daemon.start({"w": daemon.workload("w", count=4, jobs=0.8, mode="shadow", policy=cpu)})
    daemon.decide("w", 12)
    daemon.stop()
    last = daemon.replayed("w").iloc[-1]
    assert (last.replicas, last.desired, last["metric.jobs"]) == (8, 8, pytest.approx(0.4))


def test_beside_a_full_fleet_the_cost_is_a_lower_bound(daemon):
    cpu = policy(startup="200ms", warmup=0, rules=[{"target": {"metric": "jobs", "value": 0.5}}])
    daemon.start({"w": daemon.workload("w", count=4, jobs=1, mode="shadow", policy=cpu)})
    daemon.decide("w", 4)
    assert "would have run at least" in daemon.command("status", f"127.0.0.1:{daemon.port}").stdout
    assert daemon.metric("shadow_saturated_seconds_total", "w") > 0


def test_under_slo_the_cost_is_given_up_to_what_real_replicas_have_borne(daemon):
    slo = policy(rules=[{"slo": {"rate": "jobs", "slow": "slow", "utilization": "cpu", "budget": 0.01}}])
    workload = daemon.workload("w", count=8, jobs=50, mode="shadow", policy=slo)
    workload["metrics"] |= constant(slow=0, cpu=0.2)
    daemon.start({"w": workload})
    daemon.decide("w", 3)
    assert "up to" not in daemon.command("status", f"127.0.0.1:{daemon.port}").stdout
    workload["policy"]["max"] = 4
    daemon.reload({"w": workload})
    wait_until(lambda: daemon.decision("w")["replicas"] == 4)
    workload["policy"]["max"] = 30
    daemon.reload({"w": workload})
    wait_until(lambda: "ran, or up to " in daemon.command("status", f"127.0.0.1:{daemon.port}").stdout)
    costs = [daemon.metric(f"shadow_{name}replica_seconds_total", "w") for name in ("", "most_")]
    assert costs[0] < costs[1]


@pytest.mark.parametrize(
    "rule",
    [
        {"queue": {"backlog": "jobs", "capacity": 1, "drain": "10s"}},
        {"total": {"metric": "jobs", "per_replica": 10}},
        {"hpa": {"metric": "jobs", "source": "External", "average_milli": 5000}},
    ],
)
def test_what_cannot_be_modelled_is_named_and_leaves_the_cost_untold(daemon, rule):
    daemon.configure({"w": daemon.workload("w", mode="shadow", policy=policy(rules=[rule]))})
    assert "shadow: warning: jobs is read from the real fleet" in daemon.check().stdout
    daemon.start()
    daemon.decide("w", 3)
    said = daemon.command("status", f"127.0.0.1:{daemon.port}").stdout
    assert "its cost cannot be told" in said
    assert "would have run" not in said
    assert daemon.metric("shadow_unmodelled_metrics", "w") == 1


def test_a_total_of_a_counters_rate_is_demand(daemon):
    metrics = {"jobs": {"command": {"run": ["date", "+%s"], "rate": True}}}
    daemon.start({"w": daemon.workload("w", mode="shadow", metrics=metrics)})
    daemon.decide("w", 3)
    assert "would have run" in daemon.command("status", f"127.0.0.1:{daemon.port}").stdout
    assert daemon.metric("shadow_unmodelled_metrics", "w") == 0


@pytest.mark.parametrize("by", ["reload", "restart"])
def test_promotion_does_not_take_the_real_zero_for_a_pause(daemon, by):
    workload = daemon.workload("w", count=0, jobs=50, policy=policy(min=0))
    daemon.start({"w": workload | {"mode": "shadow"}})
    wait_until(lambda: daemon.decision("w").get("replicas") == 5)
    if by == "reload":
        assert daemon.reload({"w": workload})
    else:
        daemon.kill()
        daemon.start({"w": workload})
    daemon.reaches("w", 5)
    assert daemon.status("w")["shadow"] is None
    daemon.stop()
    assert not (daemon.state / "w.shadow").exists()
    daemon.replayed("w")


def test_a_workload_starts_from_what_a_simulation_learned(daemon):
    def first_count(mode):
        daemon.start({"w": daemon.workload("w", count=10, jobs=100, policy=AUTO, mode=mode)})
        daemon.decide("w", 1)
        daemon.stop()
        count = trimtab.read_log(daemon.state / "w.log").proposed.iloc[0]
        daemon.replayed("w")
        (daemon.state / "w.log").unlink()
        return count

    fresh = first_count("shadow")
    daemon.put("history.csv", "time,rate\n" + "".join(f"{1_700_000_000 + 60 * minute},100\n" for minute in range(2880)))
    daemon.put("policy.json", json.dumps(AUTO))
    simulate = [
        sys.executable,
        "-m",
        "trimtab",
        "simulate",
        daemon.folder / "policy.json",
        daemon.folder / "history.csv",
    ]
    output_of(*simulate, "--capacity", "10", "--snapshot", daemon.state / "w.snapshot")
    # Two days of even demand have taught it to drop the headroom that it starts with.
    assert 10 <= first_count("act") < fresh
