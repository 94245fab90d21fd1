"""Real workers, scaled from a real Prometheus."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
from daemon.rig import fetch, free_port, policy
from nginx_server import children, running, wait_until

pytestmark = pytest.mark.tools

WORKER = [sys.executable, "-S", str(Path(__file__).with_name("worker.py"))]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT}


def workers(daemon):
    """The daemon's children that are not its commands."""
    found = 0
    for pid in children(daemon.process):
        with contextlib.suppress(OSError):
            found += b"worker.py" in Path(f"/proc/{pid}/cmdline").read_bytes()
    return found


def test_a_prometheus_query_scales_workers(daemon, site):
    port, jobs = free_port(), {"a": 20, "b": 10}
    site.pages["/metrics"] = lambda request: request.answer(
        "".join(f'jobs{{queue="{k}"}} {n}\n' for k, n in jobs.items())
    )
    workload = {
        "policy": policy(interval="500ms", max=5),
        "metrics": {"jobs": {"prometheus": {"url": f"http://127.0.0.1:{port}", "query": 'sum(jobs{queue=~"a|b"})'}}},
        "target": {"processes": {"command": ["sh", "-c", "sleep 600; : worker.py"]}},
    }
    daemon.start({"jobs": workload})
    targets = {"app": site.server_port, "trimtabd": daemon.port}
    scrapes = [{"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{at}"]}]} for job, at in targets.items()]
    daemon.put("prometheus.yml", json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": scrapes}))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]

    def holds_at(count, problem):
        wait_until(lambda: problem in daemon.status("jobs")["problems"].get("metrics.jobs", ""))
        daemon.decide("jobs", 5)
        assert (workers(daemon), daemon.decision("jobs")["reason"]) == (count, "signal_missing")

    with running("prometheus", *flags, cwd=daemon.folder, **QUIET):
        wait_until(lambda: workers(daemon) == 3)
        query = "/api/v1/query?" + urlencode({"query": 'trimtab_desired_replicas{workload="jobs"} == 3'})
        wait_until(lambda: json.loads(fetch(port, query)[1])["data"]["result"])
        jobs = {}
        holds_at(3, "matches no series")
        jobs = {"a": 20}
        wait_until(lambda: workers(daemon) == 2)
        workload["metrics"]["jobs"]["prometheus"]["query"] = "sum(jobs"
        assert daemon.reload({"jobs": workload})
        holds_at(2, "400 Bad Request")
        assert daemon.said("parse error")
    holds_at(2, "Connection refused")
    daemon.stop()
    assert daemon.replayed("jobs").desired.max() == 3
