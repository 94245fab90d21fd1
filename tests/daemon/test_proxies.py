"""Several real proxies and one daemon size one fleet."""

import hashlib
import os
import signal
from subprocess import DEVNULL

import pytest
from daemon.clients import Load, upgrade
from daemon.fronts import Examples, Haproxies, Nginxes, by_rate, frozen
from daemon.rig import is_alive
from nginx_server import running, wait_until
from programs import LIB, ROOT, SANITIZERS, output_of

pytestmark = pytest.mark.tools

either = pytest.mark.parametrize("kind", [Nginxes, Haproxies])
# A third of the surge would ask for one worker, and a half for two.
PER_REPLICA, CALM, SURGE = 24, 12, 60


def pids_of(proxy):
    return [proxy.master.pid, *proxy.workers()] if hasattr(proxy, "master") else [proxy.pid]


def settles_at(fronts, count):
    wait_until(
        lambda: fronts.status()["ready"] == fronts.daemon.decision("web")["proposed"] == len(fronts.running()) == count
    )


def counts_from_zero_and_back(fronts):
    fronts.start(by_rate(PER_REPLICA), start=0.5)
    assert fronts.running() == []
    with Load(fronts, CALM, 0.3) as load:
        for load.rate, count in [(CALM, 1), (SURGE, 3), (CALM, 1)]:
            settles_at(fronts, count)
    assert len({facts["pid"] for facts in load.answers()}) >= 3
    wait_until(lambda: not fronts.running())
    log = fronts.daemon.replayed("web")
    steady = log.desired[log.desired == log.desired.shift()]
    return [log.desired.max(), steady.max(), log.desired.iloc[-1], fronts.status()["problems"]]


@pytest.mark.parametrize(("kind", "count"), [(Nginxes, 1), (Nginxes, 3), (Haproxies, 1), (Haproxies, 2)])
def test_from_zero_through_a_surge_and_back_nothing_is_lost_and_the_counts_are_those_of_one_proxy(daemon, kind, count):
    with kind(daemon, count) as fronts:
        assert counts_from_zero_and_back(fronts) == [3, 3, 0, {}]


@either
def test_with_one_killed_the_fleet_grows_and_shrinks_only_once_that_is_retired(daemon, kind):
    with kind(daemon, 2) as fronts:
        fronts.start(by_rate(PER_REPLICA / 2, interval="500ms", down={"window": "1s"}))
        fronts.ports.pop()
        for pid in pids_of(fronts.all[1]):
            os.kill(pid, signal.SIGKILL)
        with Load(fronts, SURGE / 2, 0) as load:
            wait_until(lambda: len(fronts.running()) >= 3)
        load.answers()
        daemon.decide("web", 10)
        assert (len(fronts.running()) >= 3, "Connection refused" in fronts.problem()) == (True, True)

        [(key, written)] = fronts.workload["traffic"].items()
        fronts.workload["traffic"][key] = (written if key == "haproxy" else {"url": written}) | {"retire_after": "1s"}
        fronts.reload()
        wait_until(lambda: not fronts.running())
        assert "left out after 1s" in fronts.problem()


@either
def test_traffic_flows_while_the_daemon_is_frozen(daemon, kind):
    with kind(daemon, 2) as fronts, Load(fronts, CALM, 0) as load:
        fronts.start(by_rate(PER_REPLICA))
        settles_at(fronts, 1)
        with frozen(daemon.process.pid):
            # Longer than the daemon's orders last.
            wanted = len(load.futures) + 12 * CALM
            wait_until(lambda: len(load.futures) > wanted and load.futures[wanted].done())
        daemon.decide("web", 2)
        load.close()
        load.answers()
        assert daemon.replayed("web").desired.max() == 1


@either
def test_a_worker_is_drained_before_it_stops_through_a_roll_and_an_upgrade(daemon, kind):
    with kind(daemon, 2) as fronts:
        fronts.start(by_rate(PER_REPLICA, min=1, interval="500ms"))
        [slow] = fronts.later("/?id=slow&until=go")
        [[_, old, _]] = wait_until(lambda: fronts.noted("served"))
        fronts.edit(env={"NOTE": "new"})
        wait_until(lambda: fronts.status()["stopping"] == 1)
        assert upgrade(daemon)
        wait_until(lambda: fronts.answering() == 2)
        daemon.decide("web", 4)
        assert (is_alive(old), {fronts.facts()["note"] for _ in range(8)}) == (True, {"new"})
        daemon.put("go", "")
        assert slow.result().status == 200
        wait_until(lambda: not is_alive(old))


@either
def test_a_held_request_wakes_one_worker_without_a_tick_and_outlasts_a_restart_of_the_daemon(daemon, kind):
    with kind(daemon) as fronts:
        fronts.workload["policy"] = by_rate(5, interval="1h")
        fronts.workload["target"]["processes"]["command"] = ["false"]
        daemon.start({"web": fronts.workload})
        wait_until(lambda: daemon.decision("web"))
        daemon.stop()
        with fronts.connect() as client:
            client.request("POST", "/", body := os.urandom(10_000))
            fronts.start(by_rate(5, interval="1h"))
            assert hashlib.sha256(body).hexdigest() in client.getresponse().read().decode()
        assert (len(fronts.noted("started")), daemon.replayed("web").desired.max()) == (1, 1)


def test_a_restart_of_a_proxy_and_a_long_silence_are_no_surge(daemon):
    with Nginxes(daemon, 2) as fronts:
        fronts.start(by_rate(PER_REPLICA, min=1, interval="1s"))
        fronts.ports.pop()
        for _ in range(300):
            fronts.all[1].request("/")
        daemon.decide("web", 2)
        wait_until(lambda: fronts.status()["readings"]["rate"] == 0 and daemon.decision("web")["desired"] == 1)
        before = len(daemon.replayed("web"))
        with Load(fronts, CALM, 0) as load:
            fronts.all[1].restart()
            with frozen(daemon.process.pid):
                wait_until(lambda: len(load.futures) > 6 * CALM)
            daemon.decide("web", 3)
        assert daemon.replayed("web").desired[before:].max() == 1


@either
def test_served_counts_the_answers_that_are_no_failure(daemon, kind):
    with kind(daemon) as fronts:
        fronts.workload["objective"] = {"latency": "5s", "target": "99%"}
        fronts.workload["metrics"] = {"slow": {"command": ["echo", "0"]}}
        fronts.start({"min": 1, "max": 1, "interval": "500ms"})
        wait_until(lambda: fronts.status()["ready"] == 1 and fronts.ask("/").status == 200)

        def reads(code):
            assert fronts.ask(f"/?code={code}").status == code
            return fronts.status()["readings"]

        wait_until(lambda: (seen := reads(500)).get("served") == 0 < seen["rate"])
        wait_until(lambda: (seen := reads(404))["served"] == pytest.approx(seen["rate"], rel=0.2) != 0)


def test_an_objective_grows_an_overloaded_fleet_from_its_first_request(daemon):
    with Nginxes(daemon, 3, objective=True) as fronts:
        fronts.start({"min": 0, "max": 12}, at_once=1)
        with Load(fronts, 40, 0.1) as load:
            wait_until(lambda: fronts.status()["ready"] >= 4 and fronts.status()["readings"]["slow"] == 0)
        load.answers()
    # Four keep up.
    assert 5 <= daemon.replayed("web").desired.max() <= 8


def test_an_objective_grows_a_fleet_under_clients_that_wait_for_their_answers(daemon):
    with Nginxes(daemon, objective=True) as fronts:
        fronts.start({"min": 0, "max": 12}, at_once=1)
        with running("wrk", "-t1", "-c8", "-d300s", f"http://127.0.0.1:{fronts.port}/?work=0.1", stdout=DEVNULL):
            wait_until(lambda: fronts.status()["ready"] >= 4)


def test_the_cpp_example_joins(daemon):
    program = daemon.folder / "proxy"
    output_of(
        "c++", "-std=c++17", *SANITIZERS, "-Iinclude", "examples/cpp/proxy.cpp", LIB / "libtrimtab.a", "-o", program
    )
    with Examples(daemon, program) as fronts:
        fronts.start(by_rate(5, interval="500ms", down={"window": "1s"}))
        wait_until(lambda: len({fronts.facts(body=b"x")["pid"] for _ in range(8)}) > 1)
        sent = fronts.facts(headers={"connection": "keep-alive"})["headers"]
        assert [value for name, value in sent if name.lower() == "connection"] == ["close"]
        fronts.ask("/?code=500")
        wait_until(lambda: fronts.status()["readings"]["slow"] > 0)


def test_the_guide_has_the_files_that_are_tested():
    guide, folder = (ROOT / "docs/guide/proxies.md").read_text(), ROOT / "examples/haproxy"
    texts = [(folder / name).read_text() for name in ("haproxy.cfg", "hold.lua", "trimtabd.yaml")]
    assert [text.split("\n", 1)[1] in guide for text in texts] == [True] * 3


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (("server w3", "# server w3"), "needs a server with agent-check on port"),
        (("stats show-legends", ""), "`stats show-legends`"),
        (
            ("stats uri /stats", "http-request return content-type text/plain string a,b\\n1,2"),
            "not HAProxy's statistics",
        ),
        (("app", "other"), "no backend app"),
    ],
)
def test_check_says_what_a_haproxy_lacks(daemon, edit, problem):
    with Haproxies(daemon, edit=edit) as fronts:
        daemon.configure({"web": fronts.workload})
        done = daemon.check()
        assert (done.returncode, problem in done.stdout) == (1, True), done.stdout
