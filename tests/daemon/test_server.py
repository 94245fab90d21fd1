"""The routes, and `trimtabd status`."""

import contextlib
import json
import re
import socket
from pathlib import Path
from urllib.parse import urlencode

import pytest
from daemon.client import code
from daemon.rig import Page, fetch, policy
from nginx_server import wait_until
from programs import output_of

ODD = '../<img src=x onerror="document.body.remove()">\\ é&#\n\x1b'


def test_metrics_have_what_was_seen_and_decided(daemon):
    rules = [{"auto": {"rate": "jobs", "capacity": 10, "max_wait": "1s", "loss": 0.01}}]
    full = daemon.workload("full", count="5 4", jobs=200, policy=policy(max=5))
    daemon.start({"full": full, "auto": daemon.workload("auto", policy=policy(interval="1s", rules=rules))})
    daemon.decide("auto", 1)
    daemon.decide("full", 1)
    counts = [
        daemon.metric(f"{name}_replicas", "full") for name in ("desired", "proposed", "requested", "ready", "max")
    ]
    assert counts == [5, 20, 5, 4, 5]
    assert daemon.metric("reading", "full", metric="jobs") == 200
    assert daemon.metric("reason", "full", reason="maximum") == daemon.metric("alert", "full", alert="at_maximum") == 1
    assert daemon.metric("admit_ratio", "full") == daemon.decision("full")["admit"]
    assert (daemon.metric("budget_used_ratio", "auto") >= 0, daemon.metric("budget_used_ratio", "full")) == (True, None)
    daemon.put("full.jobs", "")
    wait_until(lambda: daemon.metric("source_up", "full", metric="jobs") == 0)
    assert daemon.metric("reading", "full", metric="jobs") is None
    assert [daemon.metric("problem", name, part="metrics.jobs") for name in ("full", "auto")] == [1, None]
    daemon.put("full.jobs", 10)
    wait_until(lambda: "\ntrimtab_problem{" not in daemon.get("/metrics"))


def test_a_shadow_publishes_no_count_to_act_on(daemon):
    def published(mode):
        wait_until(lambda: daemon.status("w")["mode"] == mode and daemon.decision("w"))
        return [daemon.metric(name, "w") for name in ("desired_replicas", "shadow_desired_replicas")]

    workload = daemon.workload("w", count=3, jobs=30)
    daemon.start({"w": workload})
    assert published("act") == [3, None]
    daemon.reload({"w": workload | {"mode": "shadow"}})
    assert published("shadow") == [None, 3]


@pytest.mark.tools
def test_many_workloads_are_served_whole(daemon, site):
    site.pages["/jobs"] = "10"
    one = daemon.workload(
        "w",
        policy=policy(interval="1h"),
        metrics={"jobs": {"json": {"url": site.url("/jobs")}}},
        target={"publish": {}},
    )
    daemon.start({f"w{number:03}": one for number in range(501)})
    wait_until(lambda: fetch(daemon.port, "/readyz")[0] == 200)
    assert [each["name"] for each in json.loads(daemon.get("/status"))["workloads"]] == [f"w{n:03}" for n in range(501)]
    assert daemon.get("/metrics").count("\ntrimtab_desired_replicas{") == 501
    output_of("promtool", "check", "metrics", stdin=daemon.get("/metrics"))


def test_readiness_waits_for_every_first_turn(daemon, site):
    site.pages["/hung"] = Page.hang
    daemon.start({"w": daemon.workload("w", metrics={"jobs": {"json": {"url": site.url("/hung")}}}, timeout="1h")})
    assert [fetch(daemon.port, path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    site.closing.set()
    wait_until(lambda: fetch(daemon.port, "/readyz")[0] == 200)


def test_routes_are_read_only_and_outlast_idle_and_broken_clients(daemon):
    daemon.start({"w": daemon.workload("w")})
    assert {fetch(daemon.port, "/status", method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
    assert {fetch(daemon.port, path)[0] for path in ("/../fleet", "/state/w.log", "/workload", "/workload?name=x")} == {
        404
    }
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port), 90)) for _ in range(20)]
        clients[0].sendall(b"\xff\0nonsense\r\n\r\n")
        daemon.decide("w", 2)
        assert clients[0].recv(12) == b"HTTP/1.1 400"
        assert clients[1].recv(12) == b""


def test_a_foreign_host_is_refused_on_loopback(daemon):
    daemon.start({"w": daemon.workload("w")}, hosts=["Scaler.example.com"])
    ours = ["localhost:1", "LOCALHOST.", "127.0.0.1", "[::1]:9464", "scaler.example.com:443", socket.gethostname()]
    foreign = ["example.com", "localhost.example.com", "127.0.0.1.example.com:9464", "x.scaler.example.com", "a b"]
    for path in "/", "/status", "/metrics", "/workload?name=w":
        assert [code(daemon.port, path, host) for host in ours + foreign] == [200] * len(ours) + [403] * len(foreign)
    assert code(daemon.port, "http://example.com/status", "localhost") == 403


@pytest.mark.parametrize("path", ["/metrics", "/status"])
def test_clients_that_never_read_keep_nobody_out(daemon, path):
    def resident_kib():
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1])

    def is_held(client):
        return client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) == b"\1"

    one = {
        "policy": policy(interval="3s", rules=[{"schedule": {"from": "0 9 * * *", "until": "0 17 * * *", "min": 1}}]),
        "target": {"publish": {}},
    }
    daemon.start({f"{number:0200}": one for number in range(1000)})
    wait_until(lambda: fetch(daemon.port, "/readyz")[0] == 200)
    last = f"{999:0200}"
    whole, before = daemon.get(path).count(last), resident_kib()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.socket()) for _ in range(400)]
        for client in clients:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", daemon.port))
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert (daemon.get("/healthz"), daemon.get(path).count(last)) == ("ok\n", whole)
        # The others were answered while the latest of them were still there, and the earliest had been reset.
        assert 100 <= sum(map(is_held, clients)) <= 128
        assert resident_kib() - before < 24 << 10


def test_status_is_a_table(daemon):
    daemon.start(
        {
            "mailer": daemon.workload("mailer", count=5, jobs=200, policy=policy(max=5)),
            "lost": daemon.workload("lost", count=""),
        }
    )
    wait_until(lambda: fetch(daemon.port, "/readyz")[0] == 200)
    lines = daemon.command("status", f"127.0.0.1:{daemon.port}", "--explain").stdout.splitlines()
    assert [line.split()[:6] for line in lines[:3]] == [
        ["WORKLOAD", "MODE", "REQUESTED", "READY", "DESIRED", "REASON"],
        ["lost", "act", "-", "-", "-", "-"],
        ["mailer", "act", "5", "5", "5", "maximum"],
    ]
    assert lines[2].index("at_maximum") == lines[0].index("ALERTS")
    assert lines[4] == "lost: target: error: sh did not print one or two whole numbers"
    assert lines[5].startswith("mailer: Hold at 5 (maximum)")
    daemon.stop()
    assert daemon.command("status", f"127.0.0.1:{daemon.port}").returncode == 2


@pytest.mark.tools
def test_a_name_stays_text_in_paths_labels_and_messages(daemon):
    rules = [{"total": {"metric": "<b>jobs", "per_replica": 10}}]
    metrics = {"<b>jobs": {"command": ["echo", "30"]}}
    daemon.start({ODD: daemon.workload("w", policy=policy(rules=rules), metrics=metrics)})
    daemon.reaches("w", 3)
    wait_until(lambda: daemon.decision(ODD)["reason"] != "proposal")
    output_of("promtool", "check", "metrics", stdin=daemon.get("/metrics"))
    history = json.loads(daemon.get("/workload?" + urlencode({"name": ODD})))["history"]
    assert (history["requested"][:2], history["readings"]["<b>jobs"][:2]) == ([1, 3], [30, 30])
    table = daemon.command("status", f"127.0.0.1:{daemon.port}").stdout
    daemon.stop()
    assert "\x1b" not in table + "".join(daemon.lines)
    assert [path.parent for path in daemon.folder.rglob("*onerror*")] == [daemon.state] * 4
