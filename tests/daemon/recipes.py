"""The scripts in deploy/recipes, against a real Nomad server and moto's model of AWS. `make test-recipes`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from daemon.rig import fetch, free_port, policy
from nginx_server import running, wait_until
from programs import ROOT, output_of

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "trimtab")


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    """None of the user's own endpoints, credentials or proxies can be used."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "NOMAD_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(
        "PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"], f"{CACHE}/nomad/bin"])
    )


def follows(daemon, recipe, *names):
    def words(verb, *names):
        return [str(ROOT / "deploy" / "recipes" / recipe), verb, *names]

    def workload(name, *names, **keys):
        target = {"command": {verb: words(verb, *names) for verb in ("get", "set")}}
        return daemon.workload(name, jobs=40, target=target, timeout="60s", **keys)

    daemon.configure({"absent": workload("absent", *names[:-1], "absent")})
    assert "target: error" in daemon.check().stdout
    daemon.start({"w": workload("w", *names, policy=policy(min=0, interval="2s", down={"window": 0}))})
    for count in 4, 0, 2:
        daemon.put("w.jobs", 10 * count)
        wait_until(lambda count=count: daemon.status("w")["requested"] == count)
    daemon.stop()
    return daemon.replayed("w")


@pytest.fixture
def aws(monkeypatch):
    port = free_port()
    settings = {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "EC2_METADATA_DISABLED": "true",
        "DEFAULT_REGION": "us-east-1",
    }
    for name, value in (settings | {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with running("moto_server", "--host", "127.0.0.1", "--port", str(port), **QUIET):
        wait_until(lambda: fetch(port, "/moto-api/"))
        yield lambda words: output_of("aws", *words.split())


def test_an_auto_scaling_group(daemon, aws):
    machine = "--image-id ami-12c6146b --instance-type t3.nano"
    aws(f"autoscaling create-launch-configuration --launch-configuration-name l {machine}")
    group = "--auto-scaling-group-name web --launch-configuration-name l --availability-zones us-east-1a"
    aws(f"autoscaling create-auto-scaling-group {group} --min-size 0 --max-size 9 --desired-capacity 1")
    assert follows(daemon, "aws-asg", "web").ready.max() == 4


def test_an_ecs_service(daemon, aws):
    aws("ecs create-cluster --cluster-name main")
    aws("ecs register-task-definition --family web --container-definitions name=web,image=web,memory=64")
    aws("ecs create-service --cluster main --service-name web --task-definition web --desired-count 1")
    follows(daemon, "aws-ecs", "main", "web")


def test_a_nomad_task_group(daemon, monkeypatch):
    if not shutil.which("nomad"):
        pytest.skip("Nomad is not installed")
    ports = {name: free_port() for name in ("http", "rpc", "serf")}
    agent = {
        "data_dir": str(daemon.folder / "nomad"),
        "bind_addr": "127.0.0.1",
        "ports": ports,
        "advertise": dict.fromkeys(ports, "127.0.0.1"),
        "server": {"enabled": True, "bootstrap_expect": 1},
        "disable_update_check": True,
        "consul": dict.fromkeys(("auto_advertise", "server_auto_join", "client_auto_join"), False)
        | {"address": f"127.0.0.1:{free_port()}"},
    }
    daemon.put("agent.json", json.dumps(agent))
    # With no client nothing runs, so a deployment would never end.
    group = {"Name": "web", "Count": 1, "Update": {"MaxParallel": 0}, "Tasks": [{"Name": "web", "Driver": "exec"}]}
    daemon.put("job.json", json.dumps({"Job": {"ID": "shop", "TaskGroups": [group]}}))
    monkeypatch.setenv("NOMAD_ADDR", f"http://127.0.0.1:{ports['http']}")
    with running("nomad", "agent", "-config", daemon.folder / "agent.json", **QUIET):
        wait_until(lambda: fetch(ports["http"], "/v1/status/leader")[0] == 200)
        output_of("nomad", "job", "run", "-detach", "-json", daemon.folder / "job.json")
        follows(daemon, "nomad", "shop", "web")
