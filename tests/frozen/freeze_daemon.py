"""Freezes a state folder of this version's daemon, with its file and what it last served. `make freeze` runs it."""

import json
import shutil
import tempfile
from pathlib import Path

from daemon.rig import TRIMTABD, Daemon, policy
from nginx_server import wait_until
from programs import output_of

PATIENT = {"window": "1h"}
LEARNS = [{"auto": {"rate": "jobs", "capacity": 10, "max_wait": "1s", "loss": 0.01}}]


def freeze(daemon, folder):
    workloads = {
        "published": daemon.workload("published", jobs=170, policy=policy(down=PATIENT), target={"publish": {}}),
        "idle": daemon.workload("idle", count=3, jobs=0, policy=policy(min=0)),
        "shadow": daemon.workload("shadow", count=9, jobs=40, mode="shadow"),
        "learner": daemon.workload("learner", jobs=100, policy=policy(interval="1s", rules=LEARNS)),
        "held": daemon.workload("held", count=2, jobs=20),
    }
    daemon.start(workloads)
    daemon.reaches("idle", 0)
    daemon.command("hold", daemon.config, "held", "--replicas", "6", "--for", "1m").check_returncode()
    daemon.reaches("held", 6)
    wait_until(lambda: daemon.metric("decisions_total", "learner") >= 4)
    served = {name: daemon.status(name) for name in workloads}
    daemon.stop()
    for name in "fleet", *(path.name for path in daemon.folder.glob("*.sets")):
        (daemon.folder / name).unlink()
    # These count only within one boot.
    shutil.copytree(daemon.folder, folder, ignore=shutil.ignore_patterns("*.latest"))
    (folder / "served.json").write_text(json.dumps(served) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        version = output_of(TRIMTABD, "--version").split()[1]
        freeze(Daemon(Path(scratch)), Path(__file__).with_name(version) / "daemon" / "stopped")
