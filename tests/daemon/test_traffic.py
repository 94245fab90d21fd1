"""`objective` and `traffic` with any histogram, read from its page and through a real Prometheus."""

import contextlib
import json
import time

import numpy as np
import pytest
import remote_write
from backfilled import written
from daemon.rig import free_ports
from nginx_server import wait_until
from pretend_service import Service, scraping

OBJECTIVE = {"latency": "250ms", "target": "99%"}
GOOD, FAILED = 'code="200",path="/"', 'code="503",path="/"'
LEFT_OUT = {(0.001, 'code="200",path="/healthz"'): 500, (60, 'code="101",path="/live-feed"'): 30}
MIXED = {(0.05, GOOD): 80, (0.2, GOOD): 10, (0.6, GOOD): 6, (0.01, FAILED): 4} | LEFT_OUT


@pytest.fixture
def service(site):
    site.pages["/metrics"] = service = Service()
    return service


@pytest.fixture(params=["scrape", pytest.param("prometheus", marks=pytest.mark.tools)])
def start(request, daemon, site):
    """Starts the daemon on the site's pages, in one form of `traffic` or the other."""
    with contextlib.ExitStack() as stack:

        def start(objective=OBJECTIVE, count=4, policy=(), **keys):
            url = [site.url(path) for path in site.pages]
            if request.param == "prometheus":
                url = stack.enter_context(scraping(daemon.folder, site, list(site.pages)))
            traffic = {request.param: {"url": url, "histogram": "http_seconds"} | keys}
            policy = {"max": 30, "interval": "1s"} | dict(policy)
            workload = daemon.workload(
                "w", count=count, objective=objective, traffic=traffic, policy=policy, metrics={}
            )
            daemon.start({"w": workload})

        start.form = request.param
        yield start


def reads(daemon, **wanted):
    def is_read():
        readings = daemon.status("w")["readings"]
        return {name: readings[name] for name in wanted} == pytest.approx(wanted, rel=0.03, abs=0.01)

    wait_until(lambda: daemon.status("w")["readings"] and is_read())


def problem(daemon, metric):
    return daemon.status("w")["problems"].get(f"metrics.{metric}", "")


def test_failures_are_slow_and_health_checks_and_streams_are_left_out(daemon, service, start):
    service.serve(MIXED)
    start()
    reads(daemon, rate=100, slow=10, in_flight=80 * 0.05 + 10 * 0.2 + 6 * 0.6 + 4 * 0.01)
    objective = wait_until(lambda: daemon.status("w")["objective"]["achieved"] and daemon.status("w")["objective"])
    assert (objective["stated"], objective["measured_ms"], objective["note"]) == ("99% under 250ms", 250, None)
    assert (objective["achieved"], objective["budget_left"]) == pytest.approx((0.9, -9), rel=0.02)
    exported = [daemon.metric(name, "w") for name in ("objective_latency_seconds", "objective_target_ratio")]
    exported += [daemon.metric(name, "w") for name in ("objective_achieved_ratio", "budget_left_ratio")]
    assert exported == pytest.approx([0.25, 0.99, 0.9, -9], rel=0.02)
    assert "% achieved, with the budget spent" in daemon.command("status", f"127.0.0.1:{daemon.port}").stdout
    checked = daemon.check()
    assert (checked.returncode, "http_seconds_bucket" in checked.stdout, "metrics.slow: " in checked.stdout) == (
        0,
        True,
        True,
    )
    daemon.stop()
    log = daemon.replayed("w")
    policy = log.attrs["policies"][log.policy.iloc[-1]]
    rule = policy["rules"][0]["slo"]
    assert (policy["adopt_startup"], rule["budget"]) == (True, 0.01)
    assert (rule.get("lag"), rule.get("averaged")) in (
        [("1s", "4s"), ("2s", "8s")] if start.form == "prometheus" else [(None, None)]
    )


def test_a_path_that_only_begins_like_a_health_checks_is_counted(daemon, service, start):
    paths = {"/health/records": 10, "/metrics/query": 20, "/live": 40, "/health/ready": 100, "/actuator/health": 200}
    service.serve({(0.05, f'path="{path}"'): rate for path, rate in paths.items()})
    start()
    reads(daemon, rate=70)


def test_between_two_bounds_the_lower_is_taken_and_below_all_it_holds(daemon, service, start):
    service.serve(MIXED)
    start(OBJECTIVE | {"latency": "240ms"})
    reads(daemon, rate=100, slow=20)
    assert daemon.status("w")["objective"]["measured_ms"] == 100
    assert daemon.said("no bucket ends at 240ms, so requests over 100ms count as slow") == 1
    assert "over 100ms count as slow" in daemon.check().stdout
    # A release changes the bounds. Its requests do not all read as slow.
    service.bounds = (0.5, 2.5)
    wait_until(lambda: "its bounds are 500ms, 2.5s" in problem(daemon, "slow"))
    assert (daemon.status("w")["readings"]["slow"], daemon.check().returncode) == (None, 1)
    service.bounds = (0.24, 1)
    reads(daemon, slow=10)
    assert daemon.status("w")["objective"]["note"] is None
    daemon.stop()
    assert daemon.replayed("w")["metric.slow"].max() < 50


def test_the_first_readings_are_right_though_the_series_are_new(daemon, service, start):
    service.serve({(0.05, GOOD): 100})
    start(policy={"interval": "500ms"})
    reads(daemon, rate=100)
    daemon.decide("w", 12)
    daemon.stop()
    log = daemon.replayed("w")
    assert (log["metric.rate"].min() > 70, log.desired.max()) == (True, 4)


def test_requests_that_pile_up_count_as_arrived_and_slow(daemon, service, start):
    service.gauge = "active"
    service.serve({(0.05, GOOD): 100})
    start(in_flight="active")
    reads(daemon, rate=100, slow=0, in_flight=0)
    service.serve({(0.05, GOOD): 100}, piling=60)
    reads(daemon, rate=160, slow=60)
    wait_until(lambda: daemon.count("w") > 4)
    service.serve({})
    wait_until(lambda: "none has ended" in problem(daemon, "rate"))
    assert min(daemon.sets("w")) > 4


def test_an_exporter_that_does_not_answer_leaves_a_lower_bound(daemon, site, service, start):
    site.pages["/other"] = other = Service()
    service.serve({(0.05, GOOD): 60})
    other.serve({(0.05, GOOD): 40})
    start()
    reads(daemon, rate=100)
    site.pages["/other"] = lambda request: request.answer("", 503)
    reads(daemon, rate=60)
    assert "503" in problem(daemon, "rate") or "cannot scrape" in problem(daemon, "rate")
    site.pages["/metrics"] = site.pages["/other"]
    wait_until(lambda: daemon.status("w")["readings"]["rate"] is None)
    site.pages |= {"/metrics": service, "/other": other}
    wait_until(lambda: not daemon.status("w")["problems"])


# A target in the exporters' job that answers, and has no histogram.
STRANGER = {"__name__": "up", "job": "web", "instance": "other"}, np.arange(125), np.ones(125)


def two_exporters(minutes, lost_after, **labels):
    """Each counts 10 requests a second, until the second cannot be scraped."""
    for name, known in ("a", minutes), ("b", minutes[minutes <= lost_after]):
        own = {"job": "web", "instance": name} | {label: f"{value}-{name}" for label, value in labels.items()}
        yield own | {"__name__": "up"}, minutes, np.isin(minutes, known) * 1.0
        for suffix, more in ("count", {}), ("sum", {}), ("bucket", {"le": "0.25"}), ("bucket", {"le": "+Inf"}):
            yield own | more | {"__name__": f"http_seconds_{suffix}"}, known, known * 600.0


@pytest.mark.tools
@pytest.mark.parametrize("kind", ["seen to go", "a pod that was lost before the start", "one of a job of exporters"])
def test_an_exporter_stays_lost_for_over_an_hour(daemon, kind):
    is_pod, is_seen = "pod" in kind, "seen" in kind
    keys = {"labels": {"pod": ["web-a", "web-b"]}, "from_proxy": False} if is_pod else {"from_proxy": True}
    with written(daemon.folder, []) as url:
        traffic = {"prometheus": {"url": url, "histogram": "http_seconds"} | keys}
        policy = {"max": 30, "interval": "200ms"}
        daemon.start(
            {"w": daemon.workload("w", count=2, objective=OBJECTIVE, traffic=traffic, policy=policy, metrics={})}
        )
        # The last sample of the one that is seen to go is an hour old at this time.
        forgotten_at = int(time.time()) + (8 if is_seen else 0)
        series = [*two_exporters(np.arange(125), 60 if is_seen else 10, pod="web"), *[STRANGER] * ("job" not in kind)]
        remote_write.send(url, series, forgotten_at - 7200)
        wait_until(lambda: "cannot scrape" in problem(daemon, "rate"))
        wait_until(lambda: daemon.decision("w")["unix_ms"] > 1000 * (forgotten_at + 2))
        assert "cannot scrape" in problem(daemon, "rate")


@pytest.mark.tools
def test_a_target_that_is_down_in_a_job_of_all_sorts_is_not_taken_for_an_exporter(daemon):
    with written(daemon.folder, []) as url:
        remote_write.send(url, [*two_exporters(np.arange(125), 10), STRANGER], int(time.time()) - 7200)
        traffic = {"prometheus": {"url": url, "histogram": "http_seconds", "from_proxy": True}}
        daemon.start({"w": daemon.workload("w", objective=OBJECTIVE, traffic=traffic, policy={"max": 9}, metrics={})})
        reads(daemon, rate=10)
        assert not problem(daemon, "rate")


def test_with_only_health_checks_it_idles_and_a_first_request_wakes_it(daemon, service, start):
    service.serve(LEFT_OUT)
    start(count=1, policy={"min": 0, "idle": {"after": "2s"}}, from_proxy=True)
    daemon.reaches("w", 0)
    daemon.decide("w", 2)
    assert (daemon.status("w")["problems"], daemon.status("w")["objective"]["achieved"]) == ({}, None)
    service.counts[0.001, FAILED] = 1
    wait_until(lambda: len(daemon.sets("w")) > 1)


def test_a_fleet_at_zero_whose_traffic_cannot_be_read_is_woken(daemon, site, service, start):
    service.serve(LEFT_OUT)
    start(count=1, policy={"min": 0, "idle": {"after": "2s"}}, from_proxy=True)
    daemon.reaches("w", 0)
    site.pages.clear()
    daemon.reaches("w", 1)


def test_the_series_of_several_workloads_are_not_added_up(daemon, service, start):
    service.serve({(0.05, 'job="shop"'): 70, (0.05, 'job="mail"'): 30})
    start()
    wait_until(lambda: 'add `labels`, such as {job: "mail"} or {job: "shop"}' in problem(daemon, "rate"))
    workloads = json.loads(daemon.config.read_text())["workloads"]
    for labels, rate in [({"job": "shop"}, 70), ({"job": ["shop", "mail", '"} or x{a="']}, 100)]:
        workloads["w"]["traffic"][start.form]["labels"] = labels
        assert daemon.reload(workloads)
        reads(daemon, rate=rate)


def test_without_a_convention_it_holds_and_lists_those_that_it_finds(daemon, site, start):
    for name in ("http_server_requests_seconds", "grpc_server_handling_seconds"):
        site.pages[f"/{name}"] = Service(name)
        site.pages[f"/{name}"].serve({(0.05, GOOD): 10})
    start(histogram=None)
    wait_until(lambda: "the conventions found for the workload are: grpc, micrometer" in daemon.check().stdout)
    assert (daemon.check().returncode, daemon.sets("w")) == (1, [])


def test_any_rule_reads_traffic_and_failures_can_be_named(daemon, service, start):
    service.serve(MIXED | {(0.01, 'code="429",path="/"'): 20, (9, 'code="200",path="/report"'): 5})
    rules = [{"total": {"metric": "rate", "per_replica": 10}}]
    start(policy={"rules": rules}, failed={"code": "429"}, ignore={"path": "/rep.*"})
    reads(daemon, rate=120, slow=26)
    wait_until(lambda: daemon.count("w") >= 12)


WORKER = """
import http.server, os, time
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        count = 25 * (time.monotonic() - began)
        self.send_response(200); self.end_headers()
        self.wfile.write(f'work_ms_count {count}\\nwork_ms_sum {40 * count}\\n'.encode())
    log_message = lambda *_: None
began = time.monotonic()
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Page).serve_forever()
"""


def test_traffic_needs_no_objective_and_may_come_from_the_workers(daemon):
    target = {"processes": {"command": ["python3", "-c", WORKER], "first_port": free_ports(3)}}
    traffic = {"scrape": {"url": "http://127.0.0.1:{port}/metrics", "histogram": "work_ms"}}
    policy = {"min": 3, "max": 3, "interval": "1s", "rules": [{"total": {"metric": "in_flight", "per_replica": 1}}]}
    daemon.start({"w": {"traffic": traffic, "policy": policy, "target": target}})
    reads(daemon, rate=75, in_flight=3)
    assert (sorted(daemon.status("w")["readings"]), daemon.status("w")["objective"]) == (["in_flight", "rate"], None)
