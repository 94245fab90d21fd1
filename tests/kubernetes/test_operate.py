"""Holds and `why` through a failover, with the chart's rights and no volume."""

import json
import subprocess
from datetime import datetime, timezone

import pytest
from daemon.rig import TRIMTABD
from kubernetes.rig import policy
from kubernetes.test_faults import leader_and_follower
from kubernetes.testbed import eventually
from programs import ROOT

HOLD = "trimtab.dev/hold"
STORED = sorted(ROOT.glob("tests/frozen/*/daemon/autoscaler.json"))


def command(here, verb, name, *flags):
    arguments, environment = [TRIMTABD, verb, "--kubernetes", name, *flags], here.testbed.environment(here.kubeconfig)
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, check=False)


def annotation(here, name):
    return here.get("Autoscaler", name)["metadata"].get("annotations", {}).get(HOLD)


def test_holds_and_fifty_changes_outlast_a_killed_leader(here):
    here.install(config={"lease_duration": "4s"})
    leader, follower = leader_and_follower(here)
    for name in ("frozen", "brief"):
        here.scaled(name, 30)
    here.scaled("busy", 10, policy=policy(interval="100ms", down={"window": "0s"}))
    times = []
    for count in [2, 3] * 26:
        here.set("busy", 10 * count)
        here.reaches("busy", count)
        times.append(datetime.now(timezone.utc).isoformat())

    assert command(here, "hold", "frozen").stdout.startswith(f"{here.name}/frozen is held at 3 until ")
    here.set("frozen", 90)
    assert "until" in here.condition("frozen", "Acting", "Held")
    eventually(lambda: here.events("frozen", "HeldTooLow"))
    here.kubectl("annotate", "autoscaler", "brief", f"{HOLD}=5 for 12s")
    here.reaches("brief", 5)
    dated = eventually(lambda: annotation(here, "brief").startswith("5 until ") and annotation(here, "brief"))
    eventually(lambda: here.status("busy")["desiredReplicas"] == here.status("busy")["currentReplicas"] == 3)
    leader.kill()

    def why(at):
        return json.loads(command(here, "why", f"{here.name}/busy", "--json", "--at", at).stdout)

    # Nobody leads yet.
    assert why(times[2])["last_change"]["readings"] == {"jobs": 20}
    here.decide("frozen", daemon=follower)
    assert (here.count("frozen"), here.status("frozen")["alerts"]) == (3, ["held_too_low"])
    here.set("busy", 70)
    eventually(lambda: why("now")["last_change"]["desired"] == 7)
    changes = [why(at)["last_change"] for at in times[3:]]
    assert [(change["desired"], change["rule"]) for change in changes] == [(n, "rules[0] total") for n in [3, 2] * 25][
        :49
    ]
    assert "jobs reads 30: asks for 3" in changes[0]["explanation"]
    assert "The record begins at" in why(times[0])["notes"][0]

    here.reaches("brief", 3)
    assert (
        annotation(here, "brief"),
        here.changes("brief"),
        here.get("Autoscaler", "brief")["metadata"]["generation"],
    ) == (dated, 3, 1)
    assert command(here, "release", "frozen").stdout == f"{here.name}/frozen is released at 9.\n"
    assert annotation(here, "frozen") is None
    eventually(lambda: len(here.events("frozen", "Held")) == len(here.events("frozen", "Released")) == 1)


def test_an_unclear_annotation_freezes_the_count_and_says_so(here):
    here.start()
    here.scaled("web", 30)
    here.kubectl("annotate", "autoscaler", "web", f"{HOLD}=nine")
    assert "got 'nine'" in here.condition("web", "Ready", "InvalidHold")
    here.set("web", 90)
    here.decide("web", 3)
    assert here.count("web") == 3
    here.kubectl("annotate", "autoscaler", "web", f"{HOLD}-")
    here.reaches("web", 9)
    for name, cause in [("wbe", "404"), ("../web", "expected an Autoscaler")]:
        refused = command(here, "hold", name)
        assert (refused.returncode, cause in refused.stderr) == (2, True)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.parts[-3])
def test_it_goes_on_from_a_releases_autoscaler(here, path):
    stored = json.loads(path.read_text())
    here.set("web", 10)
    here.workload("web", 7)
    here.testbed.call("POST", here.path("Autoscaler"), stored)
    here.testbed.call("PATCH", here.path("Autoscaler", "web/status"), {"status": stored["status"]})
    daemon = here.start()
    here.decide("web", 2)
    here.condition("web", "Ready", "Ready")
    changes = json.loads(daemon.get(f"/changes?name={here.name}/web"))["changes"]
    assert [change["desired"] for change in changes[:3]] == [3, 9, 7]
    assert (here.count("web"), daemon.said("error")) == (7, 0)
