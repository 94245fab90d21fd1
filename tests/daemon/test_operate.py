"""`hold`, `release` and `why`, beside a daemon that runs from a file."""

import json
import os
import shutil
import subprocess
import time
from datetime import datetime, timedelta, timezone

import pytest
from daemon.rig import policy
from daemon.test_processes import workers
from nginx_server import wait_until
from programs import ROOT


def run(daemon, verb, *flags, name="w"):
    done = daemon.command(verb, daemon.config, name, *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def why(daemon, *flags, name="w"):
    return json.loads(run(daemon, "why", "--json", *flags, name=name))


def step(account):
    return account["replicas"], account["desired"], account["reason"], account["rule"]


def test_a_freeze_lasts_an_hour_outlasts_restarts_and_alerts_while_the_policy_wants_more(daemon):
    daemon.start({"w": daemon.workload("w", count=3, jobs=30), "other": daemon.workload("other")})
    began = time.time()
    assert run(daemon, "hold").startswith("w is held at 3 until ")
    assert began + 3600 <= daemon.metric("hold_end_timestamp_seconds", "w") <= time.time() + 3601
    assert daemon.decision("w")["alerts"] == []
    daemon.put("w.jobs", 90)
    daemon.put("other.jobs", 90)
    daemon.reaches("other", 9)
    for end in (daemon.stop, daemon.kill):
        end()
        daemon.start()
        wait_until(lambda: daemon.metric("alert", "w", alert="held_too_low"))
    assert "Hold at 3 (held)" in daemon.check().stdout
    assert (daemon.sets("w"), daemon.decision("w")["proposed"]) == ([], 9)

    assert run(daemon, "release") == "w is released at 9.\n"
    assert run(daemon, "release") == "w was not held.\n"
    daemon.reaches("w", 9)
    assert (daemon.status("w")["hold"], daemon.metric("hold_end_timestamp_seconds", "w")) == (None, None)
    assert {"held", "proposal"} <= set(daemon.replayed("w")["reason"])


def test_a_pin_undoes_other_changes_expires_and_then_waits_for_the_down_window(daemon):
    daemon.start({"w": daemon.workload("w", policy=policy(max=5, interval="200ms", down={"window": "2s"}))})
    assert "above the policy's max of 5" in run(daemon, "hold", "--replicas", "9")
    daemon.reaches("w", 9)
    daemon.put("w.count", 0)
    wait_until(lambda: daemon.sets("w") == [9, 9])
    run(daemon, "hold", "--replicas", "4", "--for", "3s")
    wait_until(lambda: daemon.sets("w") == [9, 9, 4, 1])
    log = daemon.replayed("w")
    assert log[log["desired"] < log["replicas"]]["t_ms"].max() - log[log["reason"] == "held"]["t_ms"].max() >= 2000
    assert daemon.said("w: hold: ended") == 1


def test_a_hold_needs_no_daemon_no_valid_policy_and_no_wait_for_the_next_turn(daemon):
    slow = daemon.workload("w", jobs=50, policy=policy(interval="1h"))
    daemon.configure({"w": slow | {"policy": {"max": "banana"}}}, colour="red")
    assert "No daemon is running" in run(daemon, "hold", "--replicas", "2")
    daemon.start({"w": slow})
    daemon.reaches("w", 2)
    assert run(daemon, "release") == "w is released at 5.\n"


def test_the_daemon_s_own_workers_are_pinned_within_their_room_and_through_a_restart(daemon):
    daemon.start(workers(daemon, jobs=10, bounds={"max": 3}))
    refused = daemon.command("hold", daemon.config, "w", "--replicas", "4")
    assert (refused.returncode, "max of 3" in refused.stderr) == (2, True)
    run(daemon, "hold", "--replicas", "3")
    run(daemon, "hold")
    daemon.stop()
    daemon.start()
    wait_until(lambda: daemon.status("w")["ready"] == 3)
    daemon.decide("w", 10)
    assert (daemon.decision("w")["desired"], daemon.decision("w")["reason"]) == (3, "held")


def test_a_pin_is_published_without_a_reading(daemon):
    daemon.start({"w": daemon.workload("w", jobs="none", target={"publish": {}})})
    run(daemon, "hold", "--replicas", "7")
    wait_until(lambda: daemon.metric("desired_replicas", "w") == 7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hold", "wbe"], "did you mean web?"),
        (["release", "../web"], "has no workload '../web'"),
        (["why", "wbe"], "did you mean web?"),
        (["hold", "web", "--for", "0s"], "must last for some time"),
        (["hold", "web", "--for", "soon"], "expected a duration"),
        (["hold", "web", "--replicas", "3000000000"], "at most 2147483647"),
        (["why", "web", "--at", "3/5/27"], "expected a time such as"),
    ],
)
def test_a_mistake_is_refused_and_writes_nothing(daemon, arguments, cause):
    daemon.configure({"web": daemon.workload("web")})
    done = daemon.command(arguments[0], daemon.config, *arguments[1:])
    assert (done.returncode, daemon.state.exists()) == (2, False)
    assert cause in done.stderr


def test_a_hold_needs_the_right_to_write_the_state_folder(daemon):
    daemon.configure({"w": daemon.workload("w")})
    daemon.state.mkdir(0o555)
    if os.geteuid() == 0:
        daemon.program = ["setpriv", "--bounding-set=-dac_override", *daemon.program]
    done = daemon.command("hold", daemon.config, "w")
    assert (done.returncode, "cannot write to the state folder" in done.stderr) == (2, True)


def test_an_unclear_hold_freezes_the_count_and_is_a_problem(daemon):
    daemon.start({"w": daemon.workload("w")})
    run(daemon, "hold")
    daemon.put("state/holds/w", "nine")
    wait_until(lambda: "got 'nine'" in daemon.status("w")["problems"].get("hold", ""))
    daemon.put("w.jobs", 90)
    daemon.decide("w", 3)
    assert daemon.sets("w") == []
    run(daemon, "release")
    assert daemon.status("w")["problems"] == {}


def test_why_tells_each_change_after_a_restart_and_with_the_daemon_down(daemon):
    rules = [{"total": {"metric": name, "per_replica": 10}} for name in ("jobs", "mail")]
    workload = daemon.workload("w", policy=policy(rules=rules, up={"limits": [{"replicas": 4, "per": "10m"}]}))
    workload["metrics"]["mail"] = {"command": ["cat", "mail"]}
    daemon.put("mail", 0)
    daemon.start({"w": workload})
    times = []
    for file, value, count in [("w.jobs", 30, 3), ("mail", 200, 5)]:
        daemon.put(file, value)
        daemon.reaches("w", count)
        daemon.decide("w", 3)
        times.append(datetime.now(timezone(timedelta(hours=-5))).isoformat())
        daemon.stop()
        daemon.start()
    daemon.stop()
    assert (
        daemon.said("Scale from 3 to 5 (up_limit)") == daemon.said("] rules[1] total mail reads 200: asks for 20") == 1
    )

    first, second = (why(daemon, "--at", at) for at in times)
    assert [step(first[key]) for key in ("decision", "last_change")] == [
        (3, 3, "steady", "rules[0] total"),
        (1, 3, "proposal", "rules[0] total"),
    ]
    assert first["notes"][0].startswith("The next change, from 3 to 5, was at ")
    assert step(second["last_change"]) == (3, 5, "up_limit", "rules[1] total")
    words = run(daemon, "why", "--at", times[1])
    for fact in [
        "-05:00, by rules[1] total",
        "growth is limited",
        "jobs reads 30: asks for 3",
        "read jobs 30, mail 200",
    ]:
        assert fact in words
    # A time that was printed can be given back.
    printed = first["notes"][0].removesuffix(".").rpartition(" at ")[2]
    assert why(daemon, "--at", printed)["last_change"] == second["last_change"]
    wait_until(lambda: "the daemon was not running" in run(daemon, "why"))
    early = daemon.command("why", daemon.config, "w", "--at", "yesterday")
    assert (early.returncode, "The log begins at" in early.stdout) == (1, True)


def test_why_names_the_schedule_behind_a_floor_and_reads_past_rotation_and_damage(daemon):
    floor = {"schedule": {"from": "2020-01-01T00:00", "until": "2090-01-01T00:00", "min": 6}}
    rules = [*policy()["rules"], floor]
    daemon.start({"w": daemon.workload("w", policy=policy(rules=rules))})
    daemon.reaches("w", 6)
    daemon.decide("w", 2)
    (daemon.state / "w.log").rename(daemon.state / "w.log.1")
    daemon.decide("w", 2)
    daemon.stop()
    with (daemon.state / "w.log.1").open("ab") as older:
        older.write(b"not a frame, nor the start of one")
    answer = why(daemon)
    assert step(answer["last_change"]) == (1, 6, "floor", "rules[1] schedule")
    assert "A part of the log is damaged, and is left out." in answer["notes"]


def test_why_takes_a_zone_by_name_and_the_local_one(daemon):
    daemon.configure({"w": daemon.workload("w")})

    def asked(at, zone):
        command = [*daemon.program, "why", daemon.config, "w", "--json", "--at", at]
        return json.loads(subprocess.run(command, capture_output=True, env={"TZ": zone}, check=False).stdout)["unix_ms"]

    expected = datetime(2026, 7, 1, 1, 12, 59, 999_000, timezone.utc).timestamp() * 1000
    assert asked("2026-07-01 03:12", "Europe/Berlin") == asked("2026-07-01 03:12 Europe/Berlin", "UTC") == expected


def test_why_reads_the_log_of_an_earlier_release(daemon):
    stored = ROOT / "tests/frozen/0.2.0/daemon/stopped/state/learner.log"
    daemon.state.mkdir()
    shutil.copy(stored, daemon.state / "w.log")
    daemon.configure({"w": daemon.workload("w")})
    decision = why(daemon)["decision"]
    assert decision["readings"]
    assert f"{decision['desired']} ({decision['reason']})" in decision["explanation"]
