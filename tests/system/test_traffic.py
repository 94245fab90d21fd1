"""What counts as demand, as served and as failed, and what happens at zero and without reports."""

import contextlib
import http.client
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trimtab
from nginx_server import PATIENCE_S, Nginx
from programs import ROOT

# The test reports the demand, so it knows each decision: with none ready, all is shed.
POLICY = {
    "max": 50,
    "interval": "100ms",
    "max_age": "1h",
    "rules": [{"total": {"metric": "reported", "per_replica": 10}}],
}
AMPLE, SHORT = "replicas=1&ready=1&reported=1", "replicas=1&ready=1&reported=1e15"
CACHE = "proxy_cache pages; proxy_cache_valid 200 1h;"


class Backend(BaseHTTPRequestHandler):
    """The end of the path says what to do."""

    def do_GET(self):
        action = self.path.rpartition("/")[2]
        if action == "hang":
            self.server.hanging.set()
            self.server.closing.wait(PATIENCE_S)
            return
        self.send_response(int(action) if action.isdigit() else 200)
        self.send_header("Content-Length", "99" if action == "torn" else "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@pytest.fixture
def backend():
    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as server:
        server.hanging, server.closing = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def nginx(tmp_path, backend):
    with Nginx(tmp_path, POLICY) as nginx:
        (tmp_path / "backends.conf").write_text(f"server 127.0.0.1:{backend.server_port} max_fails=0;\n")
        nginx.edit("worker_processes 2", "worker_processes 1")
        nginx.edit("    upstream app", "    proxy_cache_path cache keys_zone=pages:1m;\n    upstream app")
        yield nginx
        if nginx.master:
            nginx.stop()
            assert not nginx.deaths()
            assert "[alert]" not in nginx.errors()


def serving(nginx, locations, report=AMPLE):
    nginx.edit("location / {", f"trimtab app; root {nginx.folder}; {locations} location / {{")
    nginx.start()
    reported(nginx, report)


def reported(nginx, report):
    assert nginx.report(report).status == 204
    return nginx.after_decisions()


def statuses(nginx, *paths):
    replies = [nginx.request(path).status for path in paths]
    nginx.report(AMPLE)
    return replies


def totals(nginx, *names):
    status = nginx.after_decisions()
    assert status["in_flight"] == 0
    return [status[f"{name}_total"] for name in names]


@pytest.mark.parametrize(
    "location",
    [
        f"{CACHE} proxy_pass http://app;",
        f"{CACHE} proxy_cache_lock on; proxy_cache_lock_timeout 1h; proxy_cache_lock_age 1h; proxy_pass http://app;",
        f"{CACHE} proxy_cache_key $uri; proxy_pass http://app$request_uri;",
        f"{CACHE} error_page 503 /sorry; proxy_pass http://app;",
    ],
)
def test_a_cache_hit_is_neither_demand_nor_shed_and_a_miss_is_both(nginx, location):
    serving(nginx, f"location /c {{ {location} }}")
    assert statuses(nginx, "/c/old", "/c/old", "/c/old") == [200] * 3
    assert totals(nginx, "arrived", "served") == [1, 1]

    reported(nginx, SHORT)
    assert "Retry-After" in nginx.request("/c/new").headers
    assert statuses(nginx, "/c/old", "/c/new", "/c/old") == [200, 503, 200]
    assert totals(nginx, "arrived", "served", "rejected") == [3, 1, 2]
    assert statuses(nginx, "/c/new") == [200]


@pytest.mark.parametrize("buffering", ["on", "off"])
def test_a_shed_upload_to_a_cached_location_leaves_its_connection_in_order(nginx, buffering):
    block = "if ($arg_a) { set $b 1; } limit_except GET { allow all; }"
    serving(
        nginx, f"location /c {{ {CACHE} {block} proxy_request_buffering {buffering}; proxy_pass http://app; }}", SHORT
    )
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", nginx.port, timeout=PATIENCE_S)) as connection:
        for method, path, body in [("POST", "/c", b"x" * 99), ("GET", "/c?a=1", None), ("POST", "/c", b"")]:
            connection.request(method, path, body)
            reply = connection.getresponse()
            assert (reply.status, b"Unavailable" in reply.read()) == (503, True)
    assert totals(nginx, "arrived", "rejected") == [3, 3]


def test_a_miss_for_an_address_in_a_variable_is_counted(nginx, backend):
    address = f"127.0.0.1:{backend.server_port}"
    serving(nginx, f"location /c {{ {CACHE} set $to {address}; proxy_pass http://$to; }}")
    assert statuses(nginx, "/c/a", "/c/a", "/c/b", "/c/b") == [200] * 4
    assert totals(nginx, "arrived", "served") == [2, 2]


def test_a_file_is_neither_demand_nor_shed_and_the_fallback_is_both(nginx):
    for folder in ("tried", "paged", "plain"):
        (nginx.folder / folder).mkdir()
        (nginx.folder / folder / "there").write_text("a file")
    locations = """
        location /tried { try_files $uri @app; }
        location /paged { error_page 404 = @app; }
        location /plain { }
        location /routed { error_page 418 = @app; return 418; }
        location @app { proxy_pass http://app; }
    """
    serving(nginx, locations, SHORT)
    files, others = ["/tried/there", "/paged/there", "/plain/there"], ["/tried/no", "/paged/no", "/routed"]
    assert statuses(nginx, *files, *others) == [200] * 3 + [503] * 3
    assert totals(nginx, "arrived", "rejected") == [3, 3]
    assert statuses(nginx, *files, *others) == [200] * 6
    assert totals(nginx, "arrived", "served") == [6, 3]


@pytest.mark.parametrize("page", ["/sorry", "= /sorry", "=200 @app"])
def test_a_refused_request_is_not_demand_even_if_a_backend_gives_its_page(nginx, page):
    nginx.edit("    upstream app", "    limit_req_zone all zone=slow:1m rate=1r/m;\n    upstream app")
    locations = f"""
        error_page 401 403 503 {page};
        location /denied {{ deny all; proxy_pass http://app; }}
        location /limited {{ limit_req zone=slow; proxy_pass http://app; }}
        location /private {{ auth_basic all; auth_basic_user_file /dev/null; proxy_pass http://app; }}
        location /closed {{ error_page 403 /sorry; return 403; }}
        location @app {{ proxy_pass http://app; }}
    """
    serving(nginx, locations)
    replies = [nginx.request(path).text for path in ("/limited", "/limited", "/denied", "/private", "/closed")]
    assert (replies, totals(nginx, "arrived", "served")) == (["ok"] * 5, [1, 1])


def test_timeouts_and_failures_are_not_served(nginx, backend):
    locations = """
        location /brief { proxy_read_timeout 50ms; proxy_pass http://app; }
        location /dressed { proxy_intercept_errors on; error_page 500 =200 /sorry; proxy_pass http://app; }
        location /gone { proxy_pass http://unix:none:; }
        location /unbuffered { proxy_buffering off; proxy_pass http://app; }
    """
    serving(nginx, locations)
    with socket.create_connection(("127.0.0.1", nginx.port)) as leaving:
        leaving.sendall(b"GET /hang HTTP/1.0\r\n\r\n")
        assert backend.hanging.wait(PATIENCE_S)
    assert statuses(nginx, "/", "/404", "/unbuffered") == [200, 404, 200]
    assert statuses(nginx, "/brief/hang", "/500", "/dressed/500", "/gone") == [504, 500, 200, 502]
    for path in ("/torn", "/unbuffered/torn"):
        with socket.create_connection(("127.0.0.1", nginx.port)) as client, client.makefile("rb") as reply:
            client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            assert reply.read().endswith(b"\r\n\r\nok")
    assert totals(nginx, "served", "failed", "arrived") == [3, 7, 10]


@pytest.mark.parametrize(("setting", "timeout_s"), [("", 15), ("report_timeout=8s", 8)])
def test_a_report_expires_and_the_zone_then_admits_everything(nginx, setting, timeout_s):
    nginx.edit("state=app.state", setting)
    serving(nginx, "", SHORT)
    assert nginx.request("/").status == 503
    status = nginx.status(lambda status: status["admit"] == 1)
    assert (status["desired"], status["alerts"], status["report_age_s"] >= timeout_s) == (None, [], True)
    assert [nginx.request("/").status for _ in range(9)] == [200] * 9
    assert nginx.errors().count(f"no report of its fleet for {timeout_s}000 ms") == 1

    assert reported(nginx, SHORT)["desired"] == 50
    assert nginx.request("/").status == 503


@pytest.mark.parametrize(("source", "activation"), [("in_flight", 0), ("concurrency", 0), ("in_flight", 3)])
def test_arrivals_wake_a_policy_that_reads_requests_in_flight(nginx, source, activation):
    policy = trimtab.load(ROOT / "examples/policies/concurrency.yaml").to_dict() | {"interval": "200ms"}
    policy["rules"][0]["concurrency"] |= {"metric": source, "activation": activation}
    nginx.set_policy(policy)
    (nginx.folder / "backends.conf").write_text("server unix:none down;\n")
    nginx.start()
    assert reported(nginx, "replicas=0&ready=0")["desired"] == 0

    def woken(status):
        nginx.report("replicas=0&ready=0")
        nginx.request("/")
        return status["desired"]

    assert nginx.status(woken)["desired"] == 1


@pytest.mark.parametrize("source", ["served", "rejected", "latency_p99"])
def test_a_policy_that_nothing_could_wake_fails_the_check(nginx, source):
    rules = [{"total": {"metric": source, "per_replica": 10}}]
    for bounds, status in [({"min": 0}, 1), ({"min": 2, "idle": {"replicas": 0}}, 1), ({"min": 1}, 0)]:
        nginx.set_policy(POLICY | bounds | {"rules": rules})
        checked = nginx.run("-t")
        assert (checked.returncode, "none of its metrics could wake it" in checked.stderr) == (status, bool(status))
