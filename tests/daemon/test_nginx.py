"""What an nginx that obeys the daemon does with a request."""

import hashlib
import http.client
import json
import os
import signal
import subprocess
from collections import Counter

import pytest
from daemon.fronts import Nginxes, by_rate, frozen
from daemon.rig import is_alive
from nginx_server import PATIENCE_S, Nginx, wait_until
from programs import output_of

pytestmark = pytest.mark.tools

ZONE, PASS = "trimtab_zone app;", "location / { proxy_pass http://app; }"
NEVER = {"AWAITS": "go"}
QUICK = by_rate(1000, interval="500ms", down={"window": "1s"})
ORDERS = "trimtab-orders 1\nsender 1\nvalid_ms 60000\nshed_ppm 1000000\nend\n"


def put(nginx, orders, **headers):
    client = http.client.HTTPConnection("127.0.0.1", nginx.control_port, timeout=PATIENCE_S)
    client.request("PUT", "/trimtab", orders, {name.replace("_", "-"): value for name, value in headers.items()})
    with client.getresponse() as answer:
        return answer.status, answer.read().decode(), client.close()


def test_holding_has_a_cap_and_a_deadline_and_ends_when_the_client_leaves(daemon):
    with Nginxes(daemon) as fronts:
        fronts.workload["traffic"]["proxies"] = {"url": fronts.urls, "max_held": 2, "max_wait": "1h"}
        fronts.start(QUICK, env=NEVER)
        with fronts.raw("GET /?id=gone HTTP/1.1\r\nHost: a\r\n\r\n"):
            wait_until(lambda: fronts.held() == 1)
        wait_until(lambda: fronts.held() == 0)
        held = fronts.later("/", "/")
        wait_until(lambda: fronts.held() == 2)
        answers = [fronts.ask()]
        fronts.workload["traffic"]["proxies"]["max_wait"] = "1s"
        fronts.reload()
        answers += [future.result() for future in held]
        assert [(answer.status, answer.headers["Retry-After"]) for answer in answers] == [(503, "2")] * 3
        wait_until(lambda: daemon.metric("refused_requests_total", "web") == 3)
        wait_until(lambda: daemon.said("the proxies are refusing requests"))
        assert [fronts.page()[name] for name in ("arrived", "slow", "in_flight", "held")] == [4, 4, 0, 0]


def test_a_crowd_and_large_bodies_are_held_through_a_reload(daemon):
    with Nginxes(daemon, edits=[(ZONE, f"{ZONE} client_max_body_size 8m;")]) as fronts:
        fronts.start(QUICK, env=NEVER)
        crowd, body = fronts.later(*["/"] * 300), os.urandom(5 << 20)
        (daemon.folder / "body").write_bytes(body)
        command = ["curl", "-sS", "--data-binary", "@body", f"http://127.0.0.1:{fronts.port}/"]
        with subprocess.Popen(command, cwd=daemon.folder, stdout=subprocess.PIPE) as upload:
            wait_until(lambda: fronts.held() == 301)
            old = set(fronts.all[0].workers())
            fronts.all[0].run("-s", "reload")
            wait_until(lambda: set(fronts.all[0].workers()) - old)
            daemon.put("go", "")
            assert json.load(upload.stdout)["sha"] == hashlib.sha256(body).hexdigest()
        assert Counter(future.result().status for future in crowd) == {200: 300}
        assert fronts.all[0].deaths() == set()


def test_http2_streams_are_held(daemon):
    with Nginxes(daemon) as fronts:
        fronts.all[0].edit(f":{fronts.port};", f":{fronts.port} http2;")
        fronts.all[0].restart()
        fronts.start(QUICK, start=1)
        url = f"http://127.0.0.1:{fronts.port}/"
        assert hashlib.sha256(b"abc").hexdigest() in output_of("curl", "-sS", "--http2-prior-knowledge", "-dabc", url)


def test_it_sheds_as_the_daemon_decides_until_that_goes_quiet(daemon):
    vital = "location /echo { trimtab app shed=off; proxy_pass http://app; }"
    with Nginxes(daemon, edits=[(PASS, PASS + vital)]) as fronts:
        fronts.start(QUICK | {"max": 1, "rules": [{"total": {"metric": "rate", "per_replica": 2}}]})
        wait_until(lambda: sum(fronts.ask().status == 503 for _ in range(20)) > 10)
        assert {fronts.ask("/echo").status for _ in range(20)} == {200}
        with frozen(daemon.process.pid):
            wait_until(lambda: {fronts.ask().status for _ in range(20)} == {200})


def test_a_stream_is_in_flight_and_not_slow_and_a_failure_is_slow(daemon):
    with Nginxes(daemon, edits=[(ZONE, f"{ZONE} proxy_buffering off;")], objective=True) as fronts:
        fronts.workload["objective"]["latency"] = "2s"
        fronts.start({"min": 1, "max": 1, "interval": "500ms"})
        wait_until(lambda: fronts.status()["ready"])
        [stream] = fronts.later("/events?until=go")
        assert [fronts.ask(path).status for path in ("/?work=2.1", "/?code=500", "/?code=404")] == [200, 500, 404]
        wait_until(lambda: fronts.page()["in_flight"] == 1)
        daemon.put("go", "")
        assert stream.result().body.endswith(b"data: 2\n\n")
        wait_until(lambda: fronts.page()["served"] == 3)
        assert fronts.page()["slow"] == 2


def test_requests_pass_over_dead_workers_and_a_dead_nginx_worker_keeps_none_from_stopping(daemon):
    with Nginxes(daemon) as fronts:
        fronts.start(by_rate(1000, min=3, interval="500ms"))
        wait_until(lambda: len({fronts.facts()["pid"] for _ in range(12)}) == 3)
        with frozen(daemon.process.pid):
            alive, *dead = fronts.running()
            for pid in dead:
                os.kill(pid, signal.SIGKILL)
            wait_until(lambda: fronts.running() == [alive])
            assert {fronts.facts(body=b"x")["pid"] for _ in range(12)} == {alive}
            with fronts.raw("GET /?until=never HTTP/1.1\r\nHost: a\r\n\r\n"):
                wait_until(lambda: fronts.page()["in_flight"] == 1)
                fronts.all[0].kill_workers()
        fronts.edit(env={"NOTE": "new"})
        wait_until(lambda: not is_alive(alive))


@pytest.mark.parametrize("order", ["{zone}{block}", "{block}{zone}"])
@pytest.mark.parametrize("balancer", ["", "least_conn;"])
def test_a_block_s_servers_serve_until_the_daemon_names_workers(daemon, site, order, balancer):
    site.pages["/"] = '{"pid": 0}'
    block = f"upstream app {{ {balancer} server 127.0.0.1:{site.server_port}; }}"
    with Nginxes(daemon, edits=[(ZONE, order.format(zone=ZONE, block=block))]) as fronts:
        assert fronts.facts()["pid"] == 0
        fronts.start(QUICK)
        assert fronts.facts()["pid"] in fronts.running()


def test_connections_to_workers_are_kept_alive(daemon):
    block = "upstream app { server 127.0.0.1:1 down; keepalive 8; }"
    reuse = "proxy_http_version 1.1; proxy_set_header Connection ''; add_header Worker $upstream_addr;"
    with Nginxes(daemon, edits=[(ZONE, ZONE + block + reuse), ("worker_processes 2", "worker_processes 1")]) as fronts:
        [held] = fronts.later("/")
        fronts.start(QUICK)
        assert held.result().status == 200
        assert len({fronts.facts()["peer"] for _ in range(10)}) == 1
        assert fronts.ask().headers["Worker"] == f"127.0.0.1:{fronts.noted('started')[0][2]}"


def test_what_reaches_the_upstream_in_other_ways_finds_a_worker_and_counts_at_most_once(daemon):
    locations = """
        location /health { trimtab off; proxy_pass http://app/; }
        location /guarded { auth_request /health; proxy_pass http://app/; }
        location /variable { proxy_pass http://app/echo$is_args$args; }
        location /named { trimtab app; proxy_pass http://app/echo$is_args$args; }
        location /missing { proxy_intercept_errors on; error_page 404 = /echo; proxy_pass http://app/?code=404; }
        location /cached { proxy_cache cache; proxy_cache_valid 1h; proxy_pass http://app/; }
        location /file { return 200 "{}"; }
    """
    edits = [(ZONE, f"{ZONE} proxy_cache_path cache keys_zone=cache:1m;"), (PASS, PASS + locations)]
    with Nginxes(daemon, edits=edits) as fronts:
        fronts.start(QUICK | {"idle": {"after": "1h"}})
        assert (fronts.ask("/health").status, fronts.page()["arrived"], fronts.running()) == (502, 0, [])
        counts = []
        for path in ["/cached", "/cached", "/file", "/health", "/guarded", "/variable", "/named", "/missing"]:
            before = fronts.page()["arrived"]
            fronts.facts(path)
            counts.append(fronts.page()["arrived"] - before)
        assert counts == [1, 0, 0, 0, 1, 1, 1, 1]
        wait_until(lambda: not any(name.startswith("worker") for name in fronts.page()))


def test_a_fleet_that_the_daemon_does_not_run_is_held_for_from_before_it_goes_to_zero(daemon, site):
    site.pages["/"] = lambda request: request.answer(str(daemon.count("web")))
    with Nginxes(daemon, edits=[(PASS, f"location / {{ trimtab app; proxy_pass {site.url()}; }}")]) as fronts:
        policy = by_rate(1000, interval="200ms", down={"window": "0s"}, idle={"after": "1ms"})
        workload = daemon.workload("web", count=1, policy=policy, traffic=fronts.workload["traffic"], metrics={})
        daemon.start({"web": workload})
        for _ in range(3):
            daemon.reaches("web", 0)
            assert fronts.ask().body == b"1"


def test_only_loopback_that_is_no_proxy_or_browser_may_give_orders(tmp_path):
    with Nginx(tmp_path) as nginx:
        nginx.edit(PASS, "location / { trimtab app; empty_gif; }")
        nginx.edit(ZONE, f"{ZONE} set_real_ip_from 127.0.0.1; real_ip_header Far;")
        nginx.start()
        for header in ["X_Forwarded_For", "forwarded", "X_Real_IP", "Via", "Origin", "Far"]:
            assert wait_until(lambda header=header: put(nginx, ORDERS, **{header: "192.0.2.1"}))[0] == 403
        assert [put(nginx, text)[0] for text in ("hello", ORDERS[:-4], "x" * 300_000)] == [400, 400, 413]
        assert (nginx.request("/").status, put(nginx, ORDERS)[0], nginx.request("/").status) == (200, 200, 503)


def test_a_token_is_asked_of_everyone_and_a_second_workload_is_refused(daemon, tmp_path):
    daemon.put("token", "\ufeffopen sesame\r\n")
    with Nginxes(daemon, edits=[(ZONE, f"trimtab_zone app token_file={tmp_path}/token;")]) as fronts:
        fronts.workload["policy"] = QUICK
        daemon.configure({"web": fronts.workload})
        assert "403 Forbidden: a peer" in (done := daemon.check()).stdout + done.stderr
        fronts.workload["traffic"]["proxies"] = {"url": fronts.urls, "token_file": "token"}
        fronts.start(QUICK)
        pid = fronts.facts()["pid"]
        other = fronts.workload | {"policy": by_rate(1, min=1, interval="200ms")}
        assert daemon.reload({"web": fronts.workload, "other": other})
        wait_until(lambda: "it obeys another workload" in str(daemon.status("other")["problems"]))
        assert daemon.check().returncode == 0
        assert (fronts.facts()["pid"], daemon.said("sesame")) == (pid, 0)


def test_a_shadow_counts_and_neither_holds_nor_sheds(daemon):
    with Nginxes(daemon, edits=[(PASS, "location / { trimtab app; empty_gif; }")]) as fronts:
        policy = by_rate(1, max=1, interval="200ms", rules=[{"total": {"metric": "rate", "per_replica": 1}}])
        keys = {"mode": "shadow", "policy": policy, "traffic": fronts.workload["traffic"], "metrics": {}}
        daemon.start({"web": daemon.workload("web", count=0, **keys)})
        wait_until(lambda: fronts.answering() and fronts.ask() and fronts.status()["readings"]["rate"])
        wanted = daemon.metric("decisions_total", "web") + 6
        while daemon.metric("decisions_total", "web") < wanted:
            assert fronts.ask().status == 200


def test_each_address_of_a_name_is_a_proxy(daemon):
    hosts = daemon.folder / "hosts"
    hosts.write_text("127.0.0.1 edge.test\n127.0.0.2 edge.test\n")
    with Nginxes(daemon, 2) as fronts:
        first, second = fronts.all
        second.edit(f"127.0.0.1:{second.control_port}", f"127.0.0.2:{first.control_port}")
        second.restart()
        fronts.workload["traffic"]["proxies"] = f"http://edge.test:{first.control_port}/trimtab"
        mount = f'mount --bind {hosts} /etc/hosts && RESOLV_MULTI=on exec "$@"'
        daemon.program = ["unshare", "--mount", "--map-root-user", "sh", "-c", mount, "sh", *daemon.program]
        fronts.start(QUICK)
        assert len({fronts.facts()["pid"] for _ in range(4)}) == 1
        hosts.write_text("127.0.0.1 edge.test\n")
        second.stop()
        wait_until(lambda: len(fronts.status()["proxies"]["each"]) == 1)
        wait_until(lambda: not fronts.running())


def test_the_first_page_has_the_requests_before_it(daemon):
    with Nginxes(daemon, edits=[(PASS, "location / { trimtab app; empty_gif; }")]) as fronts:
        assert [fronts.ask().status for _ in range(3)] == [200] * 3
        wait_until(lambda: (fronts.all[0].folder / "access.log").read_text().count("\n") == 3)
        assert fronts.page()["arrived"] == 3
        wait_until(lambda: fronts.page()["served"] == 3)
