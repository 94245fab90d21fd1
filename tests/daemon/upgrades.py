"""The real daemon of 0.2.0 gives way to today's and comes back, as the runbook says. `make test-upgrade` builds it."""

import json
import sys

import pytest
import trimtab
from daemon.rig import TRIMTABD, policy
from daemon.test_processes import running, workers
from nginx_server import wait_until
from programs import ROOT, output_of

RELEASE = ROOT / "build" / "0.2.0" / "trimtabd"
PATIENT = {"down": {"window": "1h"}}
AUTO = [{"auto": {"rate": "jobs", "capacity": 10, "max_wait": "1s", "loss": 0.01}}]
SLO = [{"slo": {"rate": "jobs", "slow": "slow", "in_flight": "busy", "budget": 0.01}}]
COMMANDED = ["up", "idle", "paused", "shadow", "auto", "slo"]


def install(daemon, program):
    daemon.program = [daemon.folder / "trimtabd"]
    daemon.program[0].unlink(missing_ok=True)
    daemon.program[0].symlink_to(program)
    done = daemon.check("--offline")
    assert (done.returncode, done.stderr) == (0, "")


def run(daemon):
    """Starts it, and gives each workload's status after a few decisions."""
    daemon.start()
    names = json.loads(daemon.config.read_text())["workloads"]
    wait_until(lambda: all((daemon.metric("decisions_total", name) or 0) >= 5 for name in names))
    return {name: daemon.status(name) for name in names}


def standing(statuses):
    return {name: (it["decision"]["desired"], it["decision"]["state"]) for name, it in statuses.items()}


def sets(daemon):
    return {name: daemon.sets(name) for name in COMMANDED}


@pytest.fixture
def before(daemon):
    """The statuses under 0.2.0, once only its state explains the counts."""
    daemon.put("slow", 0.5)
    slo = daemon.workload("slo", count=5, jobs=100, policy=policy(rules=SLO, **PATIENT))
    slo["metrics"] |= {"slow": {"command": ["cat", "slow"]}, "busy": {"command": ["echo", "3"]}}
    daemon.configure(
        workers(daemon, jobs=30, bounds=PATIENT)
        | {
            "up": daemon.workload("up", jobs=120, policy=policy(**PATIENT)),
            "published": daemon.workload("published", jobs=170, policy=policy(**PATIENT), target={"publish": {}}),
            "idle": daemon.workload("idle", count=3, jobs=0, policy=policy(min=0)),
            "paused": daemon.workload("paused", jobs=20, policy=policy(min=0)),
            "shadow": daemon.workload("shadow", count=9, jobs=40, mode="shadow", policy=policy(**PATIENT)),
            "auto": daemon.workload("auto", jobs=100, policy=policy(rules=AUTO, **PATIENT)),
            "slo": slo,
        }
    )
    install(daemon, RELEASE)
    run(daemon)
    for name, count in {"up": 12, "idle": 0, "paused": 2}.items():
        daemon.reaches(name, count)
    for name in "w", "up", "published":
        daemon.put(f"{name}.jobs", 10)
    daemon.decide("paused", 2)
    daemon.put("paused.count", 0)
    wait_until(lambda: daemon.decision("paused")["state"] == "paused")
    daemon.decide("up", 3)
    return {each["name"]: each for each in json.loads(daemon.get("/status"))["workloads"]}


def goes_on(daemon, before):
    """Runs what is installed, which must change no count, and still wake the idle workload and no other."""
    were_set = sets(daemon)
    after = run(daemon)
    assert standing(after) == standing(before)
    assert {name: standing(after)[name] for name in ("w", "up", "published", "idle", "paused")} == {
        "w": (3, "running"),
        "up": (12, "running"),
        "published": (17, "running"),
        "idle": (0, "scaled_to_zero"),
        "paused": (0, "paused"),
    }
    assert after["shadow"]["shadow"]["replica_seconds"] > before["shadow"]["shadow"]["replica_seconds"] > 0
    wait_until(lambda: running(daemon) == [0, 1, 2])
    for jobs, count in (50, 5), (0, 0):
        daemon.put("idle.jobs", jobs)
        daemon.reaches("idle", count)
    daemon.stop()
    assert sets(daemon) | {"idle": were_set["idle"]} == were_set
    assert (daemon.said("error"), daemon.said("learning_discarded")) == (0, 0)
    return after


def test_an_upgrade_keeps_the_counts_the_state_and_the_log(daemon, before):
    daemon.stop()
    logged = {name: len(trimtab.read_log(daemon.state / f"{name}.log")) for name in before}
    # A rule that had lost its state would now say that none of the budget is used.
    daemon.put("slow", 0)
    install(daemon, TRIMTABD)
    after = goes_on(daemon, before)
    assert 0 < after["slo"]["decision"]["budget_used"] < before["slo"]["decision"]["budget_used"]
    for name, rows in logged.items():
        log = daemon.state / f"{name}.log"
        proof = json.loads(output_of(sys.executable, "-m", "trimtab", "replay", "--json", log))
        assert [(each["revision"], each["decisions"]) for each in proof["other_logic"]] == [(2, rows)]
        assert (proof["differences"], proof["damaged"]) == (0, [])
        assert len(trimtab.read_log(log)) == rows + proof["decisions"] >= rows + 5


def test_a_roll_back_keeps_them(daemon, before):
    daemon.stop()
    install(daemon, TRIMTABD)
    goes_on(daemon, before)
    for program in RELEASE, TRIMTABD:
        install(daemon, program)
        goes_on(daemon, before)


def test_the_release_refuses_a_key_that_came_later(daemon):
    daemon.program = [RELEASE]
    done = daemon.command("check", "--offline", ROOT / "examples/nginx/trimtabd.yaml")
    assert (done.returncode, "objective" in done.stderr) == (2, True), done.stderr
