"""Freezes an Autoscaler as this version's daemon leaves it. `make freeze` runs it on the Kubernetes test bed."""

import json
from pathlib import Path

from daemon.rig import TRIMTABD
from kubernetes.conftest import here, namespaces, testbed  # noqa: F401
from kubernetes.rig import policy
from kubernetes.testbed import eventually
from programs import output_of


def test_freeze(here):  # noqa: F811
    daemon = here.start()
    here.scaled("web", 30, policy=policy(down={"window": "1h"}))
    here.set("web", 90)
    here.reaches("web", 9)
    here.kubectl("annotate", "autoscaler", "web", "trimtab.dev/hold=7 for 10s")
    here.reaches("web", 7)
    here.set("web", 10)
    eventually(lambda: here.status("web")["currentReplicas"] == 7)
    daemon.stop()
    found = here.get("Autoscaler", "web")
    assert {"controller", "changes", "history"} <= set(found["status"]["saved"])
    found["metadata"] = {key: found["metadata"][key] for key in ("name", "annotations")}
    release = Path(__file__).with_name(output_of(TRIMTABD, "--version").split()[1])
    with (release / "daemon" / "autoscaler.json").open("x") as file:
        file.write(json.dumps(found) + "\n")
