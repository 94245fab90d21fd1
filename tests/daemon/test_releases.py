"""What each release's daemon stored, and the files that its manual showed."""

import json
import shutil

import pytest
import trimtab
from programs import ROOT

FROZEN = ROOT / "tests" / "frozen"


def each(pattern):
    found = sorted(FROZEN.glob(f"*/daemon/{pattern}"))
    assert found
    return pytest.mark.parametrize("path", found, ids=lambda path: str(path.relative_to(FROZEN)))


@each("[aw]*/*.yaml")
def test_a_documented_file_or_autoscaler_is_still_valid(daemon, path):
    daemon.put("mailer.yaml", (ROOT / "examples/policies/queue.yaml").read_text())
    shutil.copy(path, daemon.config)
    done = daemon.check("--offline")
    assert (done.returncode, done.stderr) == (0, "")


@each("kubernetes/*.yaml")
def test_a_documented_file_for_kubernetes_is_taken(daemon, path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(daemon.folder / "none"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    daemon.config.write_text(path.read_text().replace("0.0.0.0:9464", "127.0.0.1:0"))
    assert "no cluster was found" in daemon.command("run", "--kubernetes", daemon.config).stderr


@each("stopped")
def test_it_goes_on_from_a_releases_state_folder(daemon, path):
    shutil.copytree(path, daemon.folder, dirs_exist_ok=True)
    served = json.loads((path / "served.json").read_text())
    logged = {name: len(trimtab.read_log(daemon.state / f"{name}.log")) for name in served}
    daemon.put("published.jobs", 10)
    daemon.put("idle.jobs", 50)
    daemon.start()
    daemon.reaches("idle", 5)
    for name in served:
        daemon.decide(name, 1)
    assert (daemon.decision("published")["desired"], daemon.decision("published")["reason"]) == (17, "down_window")
    assert daemon.status("shadow")["shadow"]["replica_seconds"] > served["shadow"]["shadow"]["replica_seconds"] > 10
    daemon.stop()
    for name, status in served.items():
        asked = daemon.command("why", daemon.config, name, "--json", "--at", str(status["decision"]["unix_ms"]))
        assert json.loads(asked.stdout)["decision"]["reason"] == status["decision"]["reason"]
    assert not daemon.said("error")
    assert not daemon.said("learning_discarded")
    for name, rows in logged.items():
        assert len(trimtab.read_log(daemon.state / f"{name}.log")) > rows > 3
