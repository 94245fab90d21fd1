"""The daemon is killed, hung, refused and starved, and nothing is lost or wrongly scaled."""

import contextlib
import json
import random
import resource
import subprocess
import time
from pathlib import Path

import pytest
import trimtab
from daemon.rig import Page, is_alive, policy
from nginx_server import wait_until


def shrinks(log):
    return log[log.desired < log.replicas].itertuples()


def test_kills_at_random_moments_lose_nothing_and_shrink_nothing_early(daemon):
    chance, window_ms = random.Random(13), 1500
    zero = policy(min=0, interval="100ms", down={"window": f"{window_ms}ms"})
    daemon.configure({"w": daemon.workload("w", count=0, policy=zero)})
    for turn in range(60):
        daemon.put("w.jobs", chance.choice([40, 90, 200]) if turn % 12 < 2 else chance.choice([0, 0, 0, 10]))
        daemon.start()
        time.sleep(chance.uniform(0, 0.6))
        daemon.kill()
    # The daemon's own zero, with a kill straight after it, is not a person's pause.
    daemon.put("w.jobs", 0)
    daemon.start()
    daemon.reaches("w", 0)
    daemon.kill()
    daemon.put("w.jobs", 50)
    daemon.start()
    daemon.reaches("w", 5)
    daemon.stop()

    log = daemon.replayed("w")
    assert not daemon.said("error")
    assert "paused" not in set(log.reason)
    for shrink in shrinks(log):
        assert log[log.t_ms.between(shrink.t_ms - window_ms + 1, shrink.t_ms)].proposed.max() <= shrink.desired
    asked = iter(log[log.desired != log.replicas].desired)
    assert all(count in asked for count in daemon.sets("w"))


@pytest.mark.parametrize("ending", ["stop", "kill", "power cut"])
def test_a_restart_keeps_the_window(daemon, ending):
    daemon.start({"w": daemon.workload("w", jobs=170, policy=policy(interval="10s", down={"window": "1h"}))})
    daemon.reaches("w", 17)
    wait_until((daemon.state / "w.snapshot").exists)
    daemon.stop() if ending == "stop" else daemon.kill()
    if ending == "power cut":
        latest = daemon.state / "w.latest"
        latest.write_bytes(bytes(latest.stat().st_size))
    daemon.put("w.jobs", 10)
    daemon.start()
    daemon.decide("w", 1)
    daemon.stop()
    log = daemon.replayed("w")
    high, after = log[log.proposed == 17].iloc[-1], log[log.proposed == 1].iloc[0]
    # Where decisions may have been lost, the whole window is watched again.
    assert (after.reason, after.until_ms) == (
        "down_window",
        (after if ending == "power cut" else high).t_ms + 3_600_000,
    )


def test_what_a_rule_has_learned_outlives_a_kill(daemon):
    auto = policy(interval="1s", rules=[{"auto": {"rate": "jobs", "capacity": 10, "max_wait": "1s", "loss": 0.01}}])
    daemon.start({"w": daemon.workload("w", jobs=100, policy=auto)})
    for jobs in (140, 90, 120):
        daemon.decide("w", 1)
        daemon.put("w.jobs", jobs)
    daemon.decide("w", 1)
    daemon.kill()
    daemon.start()
    daemon.decide("w", 2)
    daemon.stop()
    unbroken = trimtab.Controller(trimtab.Policy.from_dict(auto))
    for row in daemon.replayed("w").to_dict("records"):
        unbroken.step(
            **{key: row[key] for key in ("t_ms", "unix_ms", "replicas", "ready")}, metrics={"jobs": row["metric.jobs"]}
        )
    assert (daemon.state / "w.snapshot").read_bytes() == unbroken.snapshot()


def test_a_damaged_snapshot_is_set_aside(daemon):
    daemon.start({"w": daemon.workload("w", count=9, policy=policy(down={"window": "1h"}))})
    daemon.decide("w", 1)
    daemon.stop()
    damaged = (daemon.state / "w.snapshot").read_bytes()[:-9]
    (daemon.state / "w.snapshot").write_bytes(damaged)
    daemon.start()
    daemon.decide("w", 2)
    daemon.stop()
    assert daemon.said("starting afresh")
    assert ((daemon.state / "w.snapshot.refused").read_bytes(), daemon.sets("w")) == (damaged, [])


def test_what_hangs_delays_no_other_workload_nor_the_end(daemon, site):
    site.pages |= {"/hung": Page.hang, "/sound": "70"}
    sound, hung = ({"jobs": {"json": {"url": site.url(path)}}} for path in ("/sound", "/hung"))
    workloads = {f"source{number}": daemon.workload("source", metrics=hung, timeout="1h") for number in range(40)}
    workloads |= {verb: daemon.workload(verb, jobs=50, timeout="1h") for verb in ("get", "set")}
    workloads["set"]["target"]["command"]["set_timeout"] = "1h"
    daemon.put("get.get-hangs", "")
    daemon.put("set.set-hangs", "")
    daemon.start(workloads | {"sound": daemon.workload("sound", metrics=sound)})
    wait_until(
        lambda: (
            len(list(daemon.folder.glob("*.hung"))) == 2 and sum(each.path == "/hung" for each in site.requests) == 40
        )
    )
    daemon.reaches("sound", 7)
    daemon.decide("sound", 10)
    assert [daemon.metric("decisions_total", name) for name in ("source0", "get", "set")] == [0, 0, 1]
    daemon.stop()
    wait_until(lambda: not any(is_alive(path.read_text().strip()) for path in daemon.folder.glob("*.hung")))


def test_a_reader_of_messages_that_stalls_delays_no_decision(daemon):
    name = "w" * 200
    daemon.configure({name: daemon.workload(name, policy=policy(interval="5ms"), target={"publish": {}})})
    with subprocess.Popen(
        [*daemon.program, "run", "--verbose", daemon.config], stderr=subprocess.PIPE
    ) as daemon.process:
        daemon.port = int(daemon.process.stderr.readline().rstrip(b"/\n").rpartition(b":")[2])
        try:
            # Twice what a pipe holds.
            daemon.decide(name, 400)
        finally:
            daemon.process.terminate()
        assert daemon.process.wait(60) == 0


@pytest.mark.parametrize("fault", ["fails", "hangs"])
def test_a_failed_action_is_reported_and_retried(daemon, fault):
    workload = daemon.workload("w", jobs=80)
    workload["target"]["command"]["set_timeout"] = "2s"
    daemon.put(f"w.set-{fault}", "")
    daemon.start({"w": workload})
    wait_until(lambda: daemon.metric("errors_total", "w", part="action") >= 2)
    assert daemon.status("w")["problems"] == {
        "action": f"sh {'ended with exit status: 3' if fault == 'fails' else 'did not end within 2s'}"
    }
    (daemon.folder / f"w.set-{fault}").unlink()
    wait_until(lambda: not daemon.status("w")["problems"])
    daemon.stop()
    assert daemon.sets("w") == [8]
    assert daemon.said("it said: the cloud says no") == (fault == "fails")
    assert daemon.replayed("w").commanded_ms.count() == 1


@pytest.mark.parametrize("printed", ["", "None", "-1", "3 2 1"])
def test_a_fleet_that_cannot_be_counted_is_left_alone(daemon, printed):
    daemon.start({"w": daemon.workload("w", count=printed, jobs=80)})
    wait_until(lambda: daemon.metric("errors_total", "w", part="target") >= 3)
    assert (daemon.sets("w"), daemon.metric("desired_replicas", "w"), daemon.metric("requested_replicas", "w")) == (
        [],
        None,
        None,
    )
    daemon.put("w.count", 2)
    wait_until(lambda: daemon.sets("w") == [8])


def test_a_persons_zero_is_a_pause_even_after_a_restart(daemon):
    daemon.start({"w": daemon.workload("w", count=8, jobs=80)})
    daemon.decide("w", 2)
    daemon.kill()
    daemon.put("w.count", 0)
    daemon.start()
    daemon.decide("w", 3)
    assert (daemon.decision("w")["state"], daemon.sets("w")) == ("paused", [])


def through_a_time_without_space(daemon, restore_space):
    for jobs in (200, 0, 60):
        daemon.put("w.jobs", jobs)
        daemon.reaches("w", jobs // 10)
    wait_until(lambda: "cannot write" in daemon.status("w")["problems"].get("state", ""))
    restore_space()
    wait_until(lambda: not daemon.status("w")["problems"])
    daemon.put("w.jobs", 110)
    daemon.reaches("w", 11)
    daemon.decide("w", 2)
    log = daemon.replayed("w")
    assert (log.desired.iloc[0], log.desired.iloc[-1]) == (3, 11)
    trimtab.Controller.restore(trimtab.Policy.from_dict(policy()), (daemon.state / "w.snapshot").read_bytes())


def test_a_full_disk_stops_no_decision(daemon):
    daemon.state.mkdir()
    small_disk = [
        "unshare",
        "--mount",
        "--map-root-user",
        "sh",
        "-c",
        'mount -t tmpfs -o size=64k none "$0" && exec "$@"',
        daemon.state,
    ]
    if subprocess.run([*small_disk, "true"], check=False).returncode:
        pytest.skip("this machine lets no process mount a file system of its own")
    daemon.program = [*small_disk, *daemon.program]
    daemon.start({"w": daemon.workload("w", jobs=30, policy=policy(min=0))})
    daemon.state = Path(f"/proc/{daemon.process.pid}/root{daemon.state}")
    daemon.decide("w", 2)
    wait_until((daemon.state / "w.snapshot").exists)
    with contextlib.suppress(OSError):
        (daemon.state / "filler").write_bytes(bytes(1 << 20))
    wait_until(lambda: "the log" in daemon.status("w")["problems"].get("state", ""))
    through_a_time_without_space(daemon, (daemon.state / "filler").unlink)


def test_writes_that_are_cut_short_leave_a_sound_log(daemon):
    def limit_files_to(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    daemon.start({"w": daemon.workload("w", jobs=30, policy=policy(min=0))})
    daemon.decide("w", 2)
    limit_files_to((daemon.state / "w.log").stat().st_size + 200)
    through_a_time_without_space(daemon, lambda: limit_files_to(resource.RLIM_INFINITY))


def test_a_log_rotates_within_its_size_and_may_be_taken_away(daemon):
    daemon.start({"w": daemon.workload("w", policy=policy(interval="2ms"), target={"publish": {}})}, log_size="64KiB")
    daemon.decide("w", 700)
    (daemon.state / "w.log").rename(daemon.folder / "taken.log")
    daemon.decide("w", 5)
    daemon.stop()
    sizes = {path.name: path.stat().st_size for path in daemon.state.glob("w.log*")}
    assert sorted(sizes) == ["w.log", "w.log.1"]
    assert 30_000 < max(sizes.values()) <= 32 * 1024
    daemon.replayed("w")


def test_two_daemons_cannot_share_a_state_folder(daemon):
    daemon.start({"w": daemon.workload("w")})
    second = daemon.command("run", daemon.config)
    assert (second.returncode, "in use by another trimtabd" in second.stderr) == (2, True)
    assert daemon.check().returncode == 0
    daemon.decide("w", 2)


def test_a_bad_file_is_refused_whole(daemon):
    workloads = {name: daemon.workload(name, jobs=30) for name in "ab"}
    daemon.start(workloads)
    daemon.reaches("a", 3)
    sound, edited = daemon.config.read_text(), workloads | {"a": workloads["a"] | {"policy": policy(min=50)}}
    daemon.put("bad.yaml", "max: 0")
    assert not daemon.reload(edited | {"b": workloads["b"] | {"policy": "bad.yaml"}})
    assert not daemon.reload(edited, state="elsewhere")
    for text in ("", sound[: len(sound) // 2], "\0\0\0"):
        daemon.put(daemon.config.name, text)
        assert not daemon.reload()
    daemon.config.unlink()
    assert not daemon.reload()
    assert "trimtab_reload_failed 1" in daemon.get("/metrics")
    daemon.put("b.jobs", 70)
    daemon.reaches("b", 7)
    daemon.decide("a", 2)
    assert daemon.sets("a") == [3]
    assert daemon.reload(edited)
    daemon.reaches("a", 50)
    assert "trimtab_reload_failed 0" in daemon.get("/metrics")


def test_a_reload_edits_adds_and_removes(daemon):
    patient = policy(interval="10s", down={"window": "1h"})
    daemon.put("policy.json", json.dumps(patient))
    kept = daemon.workload("kept", jobs=170, policy="policy.json")
    daemon.start({"kept": kept, "gone": daemon.workload("gone", jobs=50)})
    daemon.reaches("kept", 17)
    daemon.reaches("gone", 5)
    daemon.put("kept.jobs", 10)
    daemon.put("policy.json", json.dumps(patient | {"max": 60, "interval": "9s"}))
    assert daemon.reload({"kept": kept, "new": daemon.workload("new", jobs=40)})
    daemon.put("gone.jobs", 90)
    daemon.reaches("new", 4)
    wait_until(lambda: daemon.decision("kept")["proposed"] == 1)
    assert (daemon.metric("max_replicas", "kept"), daemon.metric("max_replicas", "gone")) == (60, None)
    daemon.stop()
    log = daemon.replayed("kept")
    assert log.until_ms.iloc[-1] == log[log.proposed == 17].t_ms.iloc[-1] + 3_600_000
    assert (daemon.sets("kept"), daemon.sets("gone")) == ([17], [5])


def test_a_renamed_metric_keeps_what_was_learned_and_a_loss_of_it_is_told(daemon):
    def learner(metric, capacity):
        rules = [{"auto": {"rate": metric, "capacity": capacity, "max_wait": "10s", "loss": 0.01}}]
        workload = daemon.workload("w", policy=policy(rules=rules))
        return {"w": workload | {"metrics": {metric: workload["metrics"]["jobs"]}}}

    daemon.start(learner("jobs", 10))
    daemon.decide("w", 3)
    assert daemon.reload(learner("arrivals", 10))
    daemon.decide("w", 3)
    assert not daemon.said("learning_discarded")
    assert daemon.reload(learner("arrivals", 20))
    wait_until(lambda: daemon.said("alert learning_discarded"))
    assert "learning_discarded" in daemon.decision("w")["alerts"]
    daemon.stop()
    daemon.replayed("w")
