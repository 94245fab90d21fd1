"""What the front door does with a request."""

import hashlib
import os
import re
import socket
import ssl
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from daemon.clients import Door, Load, by_load, upgrade, web
from daemon.rig import fetch, free_port
from nginx_server import NGINX, PATIENCE_S, running, wait_until
from programs import ROOT, output_of

NEVER = {"AWAITS": "go"}


def head(client):
    with client, client.makefile("rb") as answer:
        return answer.readline().decode().strip()


def test_one_request_wakes_one_worker_without_waiting_for_a_tick(daemon):
    rules = [{"total": {"metric": "rate", "per_replica": 5}}]
    door = Door(daemon, web(policy={"min": 0, "max": 20, "interval": "1h", "rules": rules}))
    wait_until(lambda: daemon.decision("web"))
    assert door.running() == []
    door.facts()
    assert (len(door.noted("started")), daemon.replayed("web").desired.max()) == (1, 1)


def test_a_request_wakes_and_keeps_a_worker_whatever_the_rules_read(daemon):
    workload = daemon.workload("web", jobs=0) | web(start=1)
    workload["policy"] = by_load(min=0, rules=[{"total": {"metric": "jobs", "per_replica": 1}}], idle={"after": "1ms"})
    door = Door(daemon, workload)
    door.facts("/?work=2")
    assert len(door.noted("started")) == 1
    wait_until(lambda: not door.running())


def test_holding_has_a_cap_and_a_deadline(daemon):
    door = Door(daemon, web(env=NEVER, door={"max_held": 2, "max_wait": "1h"}))
    held = door.later("/", "/")
    wait_until(lambda: door.held() == 2)
    answers = [door.ask()]
    door.workload["traffic"]["listen"]["max_wait"] = "1s"
    door.edit()
    answers += [future.result() for future in held]
    assert [(answer.status, answer.headers["Retry-After"]) for answer in answers] == [(503, "2")] * 3
    assert [b"too many" in answer.body for answer in answers] == [True, False, False]
    wait_until(lambda: daemon.metric("refused_requests_total", "web") == 3)
    assert daemon.said("the front door is refusing requests")


def test_a_client_that_leaves_is_held_no_longer(daemon):
    door = Door(daemon, web(env=NEVER))
    with door.raw("GET /?id=gone HTTP/1.1\r\nHost: a\r\n\r\n"):
        wait_until(lambda: door.held() == 1)
    wait_until(lambda: door.held() == 0)
    daemon.put("go", "")
    door.facts()
    assert len(door.noted("served")) == 1


def test_it_sheds_as_a_decision_says_once_no_more_workers_are_coming(daemon):
    door = Door(daemon, web(policy=by_load(max=1, rules=[{"total": {"metric": "rate", "per_replica": 2}}])))
    refused = wait_until(lambda: next((it for it in (door.ask() for _ in range(20)) if it.status != 200), None))
    assert (refused.status, refused.headers["Retry-After"], refused.body) == (503, "2", b"the service is overloaded\n")


def test_the_first_worker_is_not_flooded(daemon):
    door = Door(daemon, web(at_once=1, policy=by_load(min=3), env={"AWAITS": "go{index}"}))
    answers = door.later(*["/?work=0.1"] * 90)
    wait_until(lambda: door.held() == 90)
    daemon.put("go0", "")
    wait_until(lambda: len(door.noted("served")) >= 15)
    assert max(int(inside) for *_, inside in door.noted("served")) <= 8
    daemon.put("go1", "")
    daemon.put("go2", "")
    assert {future.result().status for future in answers} == {200}
    assert len({pid for _, pid, _ in door.noted("served")}) == 3


def test_long_polls_do_not_keep_other_requests_out(daemon):
    door = Door(daemon, web(policy=by_load(max=1)))
    polls = door.later(*["/?until=news"] * 20)
    wait_until(lambda: len(door.noted("served")) == 20)
    door.facts()
    daemon.put("news", "")
    assert {future.result().status for future in polls} == {200}


def test_a_stated_concurrency_is_never_passed(daemon):
    door = Door(daemon, web(policy=by_load(max=1), door={"concurrency": 2}))
    assert {future.result().status for future in door.later(*["/?work=0.2"] * 20)} == {200}
    assert max(int(inside) for *_, inside in door.noted("served")) == 2


def test_a_request_goes_to_the_least_busy_worker_and_scaling_in_stops_the_idle(daemon):
    door = Door(daemon, web(policy=by_load(min=3)))
    wait_until(lambda: door.status()["ready"] == 3)
    slow = door.later("/?until=done", "/?until=done")
    busy = wait_until(lambda: len(door.noted("served")) == 2 and {int(pid) for _, pid, _ in door.noted("served")})
    (idle,) = Counter(door.facts()["pid"] for _ in range(9))
    assert (len(busy), idle in busy) == (2, False)
    door.workload["policy"]["min"] = 2
    door.edit()
    wait_until(lambda: set(door.running()) == busy)
    door.workload["policy"]["min"] = 1
    door.edit()
    wait_until(lambda: door.status()["stopping"] == 1)
    daemon.decide("web", 3)
    assert set(door.running()) == busy
    daemon.put("done", "")
    assert [future.result().status for future in slow] == [200, 200]
    wait_until(lambda: len(door.running()) == 1)


def test_a_crash_fails_only_that_worker_s_requests_and_repeats_none(daemon):
    door = Door(daemon, web(policy=by_load(min=2)))
    wait_until(lambda: door.status()["ready"] == 2)
    (other,) = door.later("/?id=other&until=done")
    wait_until(lambda: door.noted("served"))
    assert door.ask("/crash?id=crash").status == 502
    for number in range(20):
        door.facts(f"/?id={number}", b"x")
    daemon.put("done", "")
    assert other.result().status == 200
    assert set(Counter(name for name, *_ in door.noted("served")).values()) == {1}


def test_a_worker_that_closes_connections_without_saying_so_loses_nothing(daemon):
    door = Door(daemon, web())
    with door.connect() as connection:
        for _ in range(200):
            door.facts("/?close=1", b"x", connection=connection)
    assert len(door.noted("served")) == 200


def test_a_worker_that_never_answers_gives_504(daemon):
    assert Door(daemon, web(door={"timeout": "1s"})).ask("/?until=never").status == 504


def test_bodies_pass_whole(daemon):
    door, body = Door(daemon, web()), os.urandom(5 << 20)
    chunks = (body[at : at + 100_000] for at in range(0, len(body), 100_000))
    with door.connect() as connection:
        sent = [door.facts("/?size=9000000", each, connection=connection)["sha"] for each in (body, chunks)]
        connection.request("HEAD", "/?size=5000")
        answer = connection.getresponse()
        assert (answer.headers["Content-Length"], answer.read()) == ("5000", b"")
        assert len(door.ask("/?size=9000000", connection=connection).body) == 9_000_000
    assert sent == [hashlib.sha256(body).hexdigest()] * 2


def test_headers_of_one_hop_are_dropped_and_the_client_is_named(daemon):
    door = Door(daemon, web())
    sent = {"Host": "shop.example", "Connection": "x-own", "X-Own": "1", "Keep-Alive": "9", "X-Forwarded-For": "a.b"}
    answer = door.facts("/?q=%2F+%C3%A9", headers=sent)
    assert (answer["path"], dict(answer["headers"])) == (
        "/?q=%2F+%C3%A9",
        {
            "Host": "shop.example",
            "Accept-Encoding": "identity",
            "X-Forwarded-For": "a.b, 127.0.0.1",
            "X-Forwarded-Host": "shop.example",
            "X-Forwarded-Proto": "http",
        },
    )
    assert not {"x-hop", "keep-alive", "connection"} & {name.lower() for name in door.ask().headers}


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ("GET / HTTP/1.0\r\n\r\n", "200"),
        ("GET http://shop.example/ HTTP/1.1\r\nHost: other\r\n\r\n", "200"),
        ("GET / HTTP/1.1\r\n\r\n", "400"),
        ("GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", "400"),
        ("CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n", "405"),
        (f"GET / HTTP/1.1\r\nHost: a\r\nCookie: {'x' * 70_000}", "431"),
        ("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "501"),
        ("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\n", "100"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unusual_request_gets_its_answer(daemon, request_, status):
    assert head(Door(daemon, web()).raw(request_)).split()[1] == status


def test_slow_clients_are_let_go(daemon):
    door = Door(daemon, web())
    silent, dripping = (
        door.raw("GET / HTTP/1.1\r\nHost:"),
        door.raw("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nx"),
    )
    door.facts()
    assert (head(silent), head(dripping)) == ("", "HTTP/1.1 408 Request Timeout")


def test_a_stream_is_in_flight_and_not_slow_and_a_failure_is_slow(daemon):
    workload = web(policy={"max": 1, "interval": "200ms"}) | {"objective": {"latency": "5s", "target": "99%"}}
    door = Door(daemon, workload)
    switch = "GET /socket HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n"
    with door.connect() as connection, door.raw(switch) as client, client.makefile("rwb", buffering=0) as tunnel:
        connection.request("GET", "/events?until=more")
        events = connection.getresponse()
        assert events.readline() == b"data: 1\n"
        assert b"".join(iter(tunnel.readline, b"hello\n")).startswith(b"HTTP/1.1 101")
        daemon.decide("web", 30)
        assert door.status()["readings"] == {
            "rate": 0,
            "slow": 0,
            "served": 0,
            "workers_needed": 0,
            "in_flight": pytest.approx(2, abs=0.1),
        }
        tunnel.write(b"ping\n")
        daemon.put("more", "")
        assert (tunnel.readline(), events.read()) == (b"PING\n", b"\ndata: 2\n\n")
    wait_until(lambda: door.status()["readings"]["in_flight"] == 0)
    daemon.decide("web", 2)
    assert door.status()["objective"]["achieved"] == 1
    assert door.ask("/?code=500").status == 500
    wait_until(lambda: door.status()["objective"]["achieved"] < 1)


def test_an_objective_grows_a_fleet_that_is_overloaded_from_its_first_request(daemon):
    aim = {"objective": {"latency": "500ms", "target": "99%"}, "policy": {"min": 0, "max": 30}}
    door = Door(daemon, web(start=3, at_once=1) | aim)
    with Load(door, rate=20, work=0.25) as load:
        wait_until(lambda: door.status()["ready"] and door.held() == 0)
    load.answers()
    log = daemon.replayed("web")
    # Five keep up. The first of these decisions may come too soon after the worker to tell.
    assert (log[log.ready > 0].desired.iloc[1] >= 5, log.desired.max() <= 15) == (True, True)


def test_a_request_counts_as_slow_before_it_ends(daemon):
    workload = web(policy={"max": 1, "interval": "200ms"}) | {"objective": {"latency": "50ms", "target": "99%"}}
    door = Door(daemon, workload)
    wait_until(lambda: door.status()["ready"] == 1)
    (hanging,) = door.later("/?until=done")
    wait_until(lambda: daemon.replayed("web")["metric.slow"].max() > 0)
    daemon.put("done", "")
    assert hanging.result().status == 200


def test_a_slow_upload_is_not_a_slow_answer(daemon):
    workload = web(policy={"max": 1, "interval": "200ms"}) | {"objective": {"latency": "2s", "target": "99%"}}
    door = Door(daemon, workload)
    wait_until(lambda: door.status()["ready"] == 1)
    sending, leaving = (door.raw("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nx") for _ in range(2))
    wait_until(lambda: (daemon.replayed("web")["metric.in_flight"] > 1.5).sum() > 12)
    leaving.close()
    sending.sendall(b"y")
    assert head(sending) == "HTTP/1.1 200 OK"
    wait_until(lambda: door.status()["readings"]["in_flight"] == 0)
    assert door.status()["objective"]["achieved"] == 1


def test_a_stranger_on_a_worker_s_port_gets_no_request(daemon, site):
    door = Door(daemon, web(first_port=site.server_port))
    door.facts()
    assert (site.requests, door.noted("started")[-1][1] != "0") == ([], True)


def test_a_reload_moves_the_door_or_is_refused_if_the_address_is_taken(daemon, site):
    door = Door(daemon, web())
    worker, door.workload["traffic"]["listen"] = door.facts()["pid"], f"127.0.0.1:{site.server_port}"
    assert not daemon.reload({"web": door.workload})
    assert daemon.said("workloads.web.traffic.listen: 127.0.0.1")
    with door.connect() as open_:
        door.facts(connection=open_)
        old, door.port = door.port, free_port()
        door.workload["traffic"]["listen"] = f"127.0.0.1:{door.port}"
        door.edit()
        assert [door.facts()["pid"], door.facts(connection=open_)["pid"]] == [worker] * 2
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", old))


def test_stopping_answers_what_it_has(daemon):
    door = Door(daemon, web(door={"concurrency": 1}))
    door.facts()
    answers = door.later(*["/?until=done"] * 3)
    wait_until(lambda: door.held() == 2)
    daemon.process.terminate()
    wait_until(lambda: daemon.said("waiting for requests"))
    daemon.put("done", "")
    assert [future.result().status for future in answers] == [200] * 3
    assert (daemon.process.wait(PATIENCE_S), door.running()) == (0, [])


def test_check_opens_no_door(daemon, site):
    workload = web() | {"traffic": {"listen": f"127.0.0.1:{site.server_port}"}}
    daemon.configure({"web": workload})
    assert (daemon.check().returncode, (daemon.folder / "started").exists()) == (0, False)
    assert "Address already in use" in daemon.command("run", daemon.config).stderr


@pytest.mark.tools
def test_it_takes_a_socket_from_systemd_and_keeps_it_through_an_upgrade(daemon):
    port = free_port()
    daemon.program = [
        "env",
        "SYSTEMD_LOG_LEVEL=err",
        "systemd-socket-activate",
        "-l",
        f"127.0.0.1:{port}",
        *daemon.program,
    ]
    with ThreadPoolExecutor() as pool:
        # Its first client starts the daemon.
        first = pool.submit(wait_until, lambda: fetch(port, "/"))
        door = Door(daemon, web() | {"traffic": {"listen": f"127.0.0.1:{port}"}})
        assert first.result()[0] == 200
    assert upgrade(daemon)
    assert b"LISTEN_FDS" not in Path(f"/proc/{door.facts()['pid']}/environ").read_bytes()


@pytest.mark.tools
def test_http2_reaches_a_worker_that_speaks_only_http1(daemon):
    door, body = Door(daemon, web(start=1)), os.urandom(5 << 20)
    (daemon.folder / "body").write_bytes(body)
    flags = "-sS --noproxy * --http2-prior-knowledge -H Cookie:a=1 -H Cookie:b=2 -w %{http_version}"
    printed = output_of("curl", *flags.split(), "--data-binary", f"@{daemon.folder}/body", f"127.0.0.1:{door.port}/")
    assert (printed[-1], hashlib.sha256(body).hexdigest() in printed, '"a=1; b=2"' in printed) == ("2", True, True)


GRPC_WORKER = """
import os, concurrent.futures, grpc
server = grpc.server(concurrent.futures.ThreadPoolExecutor(4))
def shout(words, context):
    yield from (word.upper() for word in words)
    context.abort(grpc.StatusCode.NOT_FOUND, "no more")
def fail(words, context):
    yield from words
    context.abort(grpc.StatusCode.UNAVAILABLE, "no database")
methods = {"m": grpc.stream_stream_rpc_method_handler(shout), "f": grpc.stream_stream_rpc_method_handler(fail)}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("s", methods)])
server.add_insecure_port("127.0.0.1:" + os.environ["PORT"])
server.start()
server.wait_for_termination()
"""


@pytest.mark.tools
def test_grpc_streams_both_ways_with_its_trailers(daemon):
    import grpc

    door = Door(daemon, web(command=[sys.executable, "-c", GRPC_WORKER], policy=by_load(min=0)))
    with grpc.insecure_channel(f"127.0.0.1:{door.port}", [("grpc.enable_http_proxy", 0)]) as channel:
        answers = channel.stream_stream("/s/m")(iter([b"a", b"b" * 300_000]), timeout=PATIENCE_S)
        assert [next(answers), next(answers)] == [b"A", b"B" * 300_000]
        assert (answers.code(), answers.details()) == (grpc.StatusCode.NOT_FOUND, "no more")


@pytest.mark.tools
@pytest.mark.parametrize("words", [[], [b"a"]], ids=["at once", "in a trailer"])
def test_grpc_s_failures_are_slow_and_its_other_codes_are_not(daemon, words):
    import grpc

    workload = web(command=[sys.executable, "-c", GRPC_WORKER], policy={"max": 1, "interval": "200ms"})
    door = Door(daemon, workload | {"objective": {"latency": "1h", "target": "99%"}})
    wait_until(lambda: door.status()["ready"] == 1)
    with grpc.insecure_channel(f"127.0.0.1:{door.port}", [("grpc.enable_http_proxy", 0)]) as channel:
        for method, achieved in ("/s/m", lambda share: share == 1), ("/s/f", lambda share: share < 1):
            with pytest.raises(grpc.RpcError):
                list(channel.stream_stream(method)(iter(words), timeout=PATIENCE_S))
            wait_until(lambda: door.status()["objective"]["achieved"] is not None)
            wait_until(lambda: achieved(door.status()["objective"]["achieved"]))  # noqa: B023


def documented(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/guide/gateway.md").read_text(), re.DOTALL)[1]


def test_the_guide_s_first_file_serves(daemon):
    (workload,) = yaml.safe_load(documented("yaml").replace(":8080", ":0"))["workloads"].values()
    assert b"trimtabd.yaml" in Door(daemon, workload).ask().body


@pytest.mark.tools
@pytest.mark.parametrize("proxy", ["nginx", "caddyfile"])
def test_the_guide_s_proxies_for_tls_pass_on_the_scheme_and_websockets(daemon, proxy):
    door, port, folder = Door(daemon, web()), free_port(), daemon.folder
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    output_of(*certify.split(), "-keyout", folder / "shop.key", "-out", folder / "shop.pem")
    text = documented(proxy).replace(":8080", f":{door.port}").replace("/etc/ssl", str(folder))
    if proxy == "nginx":
        paths = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        text = text.replace("listen 443", f"listen 127.0.0.1:{port}")
        daemon.put(
            "conf", f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths} {text} }}"
        )
        command = [NGINX, "-p", ".", "-c", "conf", "-e", "error.log"]
    else:
        site = f"localhost:{port} {{\nbind 127.0.0.1\ntls shop.pem shop.key"
        daemon.put("conf", "{\nadmin off\nauto_https off\n}\n" + text.replace("shop.example.com {", site))
        command = ["env", f"HOME={folder}", "caddy", "run", "--adapter", "caddyfile", "--config", "conf"]
    context = ssl.create_default_context(cafile=folder / "shop.pem")

    def ask(text, last):
        with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as plain:
            client, answer = context.wrap_socket(plain, server_hostname="localhost"), b""
            with client:
                client.sendall(f"{text}\r\nHost: localhost:{port}\r\n\r\n".encode())
                while last not in answer and (more := client.recv(4096)):
                    answer += more
                return answer

    with running(*command, cwd=folder, stderr=subprocess.DEVNULL):
        assert b'["X-Forwarded-Proto", "https"]' in wait_until(lambda: ask("GET / HTTP/1.1", b'"sha"'))
        assert ask("GET /socket HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket", b"hello").endswith(b"hello\n")
