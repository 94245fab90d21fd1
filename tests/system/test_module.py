"""The module's directives, pages and files, with the test in the actuator's place."""

import contextlib
import fcntl
import os
import re
import socket
import sys
from pathlib import Path

import decoder
import pytest
import trimtab
from frozen.examples import each_release, unpack
from nginx_server import EXAMPLE, PATIENCE_S, Nginx, wait_until
from programs import output_of

POLICY = {"max": 50, "interval": "100ms", "history": "expire", "down": {"window": "1h"}}
ARRIVALS = POLICY | {"rules": [{"total": {"metric": "arrivals", "per_replica": 1e6}}]}
JOBS = POLICY | {"max_age": "1h", "rules": [{"total": {"metric": 'jobs "é"', "per_replica": 10}}]}
JOBS_KEY = "jobs%20%22%C3%A9%22"
ZONE = "log=decisions.log"


@pytest.fixture
def nginx(tmp_path):
    with Nginx(tmp_path, ARRIVALS) as nginx:
        nginx.edit("proxy_pass http://app;", "empty_gif;")
        yield nginx
        if nginx.master:
            nginx.stop()
            assert nginx.deaths() <= {"9"}


@pytest.fixture
def jobs(nginx):
    """The test sets the demand, so it knows each decision."""
    nginx.set_policy(JOBS)
    nginx.edit(ZONE, f"""{ZONE} report_timeout=1h 'metric=jobs "é":reported'""")
    return nginx


def decided(nginx, replicas, ready, jobs):
    assert wait_until(lambda: nginx.report(f"replicas={replicas}&ready={ready}&{JOBS_KEY}={jobs}")).status == 204
    return nginx.after_decisions()


def replay(*logs):
    return output_of(sys.executable, "-m", "trimtab", "replay", *logs)


def test_the_example_passes_its_check(nginx):
    (nginx.folder / "policy.bin").write_bytes(trimtab.load(EXAMPLE / "alone/policy.yaml").to_bytes())
    assert nginx.run("-t").returncode == 0


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda stored: stored[:-1], "cut short"),
        (lambda stored: stored[:20] + b"?" + stored[21:], "checksum does not match"),
        (lambda _: b"max: 3\n", "from YAML or JSON with `trimtab export FILE"),
        (lambda _: bytes(2**20 + 1), "File too large"),
        (lambda _: trimtab.Policy.from_dict(JOBS).to_bytes(), 'nginx does not measure "jobs'),
        (lambda _: trimtab.Policy.from_dict(ARRIVALS | {"interval": "99ms"}).to_bytes(), "at least 100ms"),
    ],
)
def test_a_bad_policy_fails_the_check_with_the_reason(nginx, damage, reason):
    path = nginx.folder / "policy.bin"
    path.write_bytes(damage(path.read_bytes()))
    checked = nginx.run("-t")
    assert (checked.returncode, reason in checked.stderr) == (1, True), checked.stderr


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("policy=policy.bin", "policy=gone.bin", "No such file"),
        ("policy=policy.bin", "", "needs policy=FILE"),
        (ZONE, "logs=x", '"logs=x" is unknown'),
        (ZONE, "report_timeout=soon", '"report_timeout=soon" is not a time'),
        (ZONE, "report_timeout=0", "is not a time above 0"),
        (ZONE, "metric=arivals:served", "not a metric of the policy"),
        (ZONE, "metric=arrivals:slow_300", 'does not measure "slow_300"'),
        (ZONE, "metric=arrivals:latency_p101", 'does not measure "latency_p101"'),
        (ZONE, "; trimtab_zone app policy=policy.bin", "is already a zone"),
        (ZONE, f"{ZONE}; trimtab_zone other policy=policy.bin {ZONE}", "already uses this state file or log"),
        ("trimtab_zone app", "trimtab_zone 'a\"b'", "is not a zone name"),
        ("trimtab app;", "trimtab ap;", "no trimtab_zone declares it"),
        ("trimtab app;", "trimtab app shed=no;", "expected shed=on or shed=off"),
        (ZONE, "token_file=policy.bin", "takes no token_file="),
        ("trimtab_report app", "trimtab_sync app", "takes no trimtab_sync"),
        (f"policy=policy.bin state=app.state {ZONE}", "", "takes only trimtab_sync"),
        (f"policy=policy.bin state=app.state {ZONE}", "token_file=gone", "No such file"),
        (f"policy=policy.bin state=app.state {ZONE}", "token_file=policy.bin", "must hold a token"),
        ("app prometheus", "app xml", "expected json or prometheus"),
    ],
)
def test_a_bad_directive_fails_the_check_with_the_reason(nginx, old, new, reason):
    nginx.edit(old, new)
    checked = nginx.run("-t")
    assert (checked.returncode, reason in checked.stderr) == (1, True), checked.stderr


def test_each_request_counts_once_and_nothing_is_decided_before_a_report(nginx):
    nginx.edit("trimtab app;", "")
    nginx.edit("    upstream app", "    trimtab app;\n    upstream app")
    locations = """
        location /redirected { try_files /none /; }
        location /mirrored { mirror /; empty_gif; }
        location /health { trimtab off; empty_gif; }
        location /denied { deny all; }
    """
    nginx.edit("location / {", locations + "location / {")
    nginx.start()
    paths = ["/health", "/denied", "/", "/redirected", "/mirrored"]
    assert [nginx.request(path).status for path in paths] == [200, 403, 200, 200, 200]
    status = nginx.status(lambda status: status["served_total"] >= 3)
    assert (status["desired"], status["reason"], status["replicas"], status["decisions_total"]) == (None, None, None, 0)
    nginx.report("replicas=1&ready=1")
    status = nginx.after_decisions()
    assert (status["arrived_total"], status["served_total"], status["desired"]) == (3, 3, 1)


def test_shedding_follows_the_decision_and_ends_with_the_shortage(jobs):
    jobs.edit("worker_processes 2", "worker_processes 1")
    locations = """
        location /vital { trimtab app shed=off; empty_gif; }
        location /styled { trimtab app; error_page 503 /; empty_gif; }
    """
    jobs.edit("location / {", locations + "location / {")
    jobs.start()
    status = decided(jobs, 2, 2, 80)
    assert (status["desired"], status["admit"], 'jobs "é"' in status["explanation"]) == (8, 0.25, True)
    replies = [jobs.request(path) for path in ("/", "/styled") for _ in range(8)]
    assert sorted(reply.status for reply in replies) == [200] * 4 + [503] * 12
    assert all(("Retry-After" in reply.headers) == (reply.status == 503) for reply in replies)
    assert all(1 <= int(reply.headers.get("Retry-After", 1)) <= 60 for reply in replies)
    assert [jobs.request("/vital").status for _ in range(4)] == [200] * 4

    assert decided(jobs, 8, 8, 80)["admit"] == 1
    assert [jobs.request("/").status for _ in range(8)] == [200] * 8
    status = jobs.after_decisions()
    assert (status["arrived_total"], status["served_total"], status["rejected_total"]) == (28, 16, 12)


def test_prometheus_gets_the_same_decision(jobs):
    jobs.start()
    decided(jobs, 2, 2, 800)
    reply = jobs.request("/metrics", control=True)
    assert reply.headers["Content-Type"] == "text/plain; version=0.0.4"
    types = dict(re.findall(r"^# TYPE (\w+) (counter|gauge)$", reply.text, re.MULTILINE))
    lines = [line for line in reply.text.splitlines() if not line.startswith("#")]
    samples = [re.fullmatch(r'(\w+)\{zone="app"((?:,\w+="\w+")*)\} ([\d.]+)', line).groups() for line in lines]
    assert {name for name, _, _ in samples} == set(types)
    assert (types["trimtab_rejected_total"], types["trimtab_admit_ratio"]) == ("counter", "gauge")
    assert {
        ("trimtab_desired_replicas", "", "50"),
        ("trimtab_admit_ratio", "", "0.025000"),
        ("trimtab_decision_info", ',reason="maximum",state="running"', "1"),
        ("trimtab_alert", ',alert="at_maximum"', "1"),
        ("trimtab_alert", ',alert="flapping"', "0"),
    } <= set(samples)
    assert jobs.status()["alerts"] == ["at_maximum"]


def test_a_bad_report_changes_nothing(jobs):
    jobs.start()
    decided(jobs, 2, 2, 20)
    for query, reason in [
        ("", "must hold the report"),
        ("replicas=3", "must be given together"),
        ("replicas=-1&ready=3", "replicas: must be a whole number"),
        ("replicas=3&ready=2147483648", "ready: must be a whole number"),
        ("replicas=3&ready", "ready: must be a whole number"),
        ("replicas=3&ready=3&arrivals=5", "arrivals: is not replicas, ready or a metric"),
        (f"replicas=3&ready=3&{JOBS_KEY}=1,5", "must be a number"),
    ]:
        reply = jobs.report(query)
        assert (reply.status, reason in reply.text) == (400, True), query
    assert jobs.request("/report?replicas=3&ready=3", control=True).status == 405
    status = jobs.after_decisions()
    assert (status["replicas"], status["ready"], status["desired"]) == (2, 2, 2)
    assert decided(jobs, 2, 2, "nan")["reason"] == "signal_missing"


def test_only_loopback_that_is_no_proxy_or_browser_may_report_unless_any_may(jobs):
    def answers():
        return [jobs.report("replicas=2&ready=2", **{name: "192.0.2.1"}).status for name in ("Via", "Origin", "Accept")]

    jobs.start()
    assert wait_until(answers) == [403, 403, 204]
    jobs.edit("trimtab_report app;", "trimtab_report app from=any;")
    jobs.reload()
    assert answers() == [204] * 3


def test_slow_counts_late_and_failed_requests(nginx):
    names = ["served", "failed", "slow_50ms", "slow_3600s"]
    nginx.set_policy(POLICY | {"rules": [{"total": {"metric": name, "per_replica": 1e6}} for name in names]})
    nginx.edit("empty_gif;", f"proxy_pass http://unix:{nginx.folder}/slow.sock; proxy_read_timeout 1h;")
    backend = nginx.enter_context(socket.create_server(str(nginx.folder / "slow.sock"), family=socket.AF_UNIX))
    backend.settimeout(PATIENCE_S)
    nginx.start()
    nginx.report("replicas=1&ready=1")
    for status in (b"204 No Content", b"500 Broken"):
        nginx.enter_context(socket.create_connection(("127.0.0.1", nginx.port))).sendall(b"GET / HTTP/1.0\r\n\r\n")
        with backend.accept()[0] as waiting:
            waiting.recv(4096)
            nginx.after_decisions(3)
            waiting.sendall(b"HTTP/1.0 " + status + b"\r\nContent-Length: 0\r\n\r\n")
    nginx.status(lambda status: (status["served_total"], status["failed_total"]) == (1, 1))
    nginx.after_decisions(2)
    table = trimtab.read_log(nginx.folder / "decisions.log")
    served, failed, late, very_late = (table[f"metric.{name}"].sum() for name in names)
    assert min(served, failed) > 0
    assert (late, very_late) == pytest.approx((served + failed, failed))


def test_requests_outlive_a_reload_but_not_their_worker(nginx):
    names = ["in_flight", "concurrency", "served", "wait"]
    nginx.set_policy(POLICY | {"rules": [{"total": {"metric": name, "per_replica": 1e6}} for name in names]})
    nginx.edit(ZONE, f"{ZONE} report_timeout=1h metric=wait:latency_p99.9")
    nginx.edit("empty_gif;", f"proxy_pass http://unix:{nginx.folder}/slow.sock; proxy_read_timeout 1h;")
    nginx.edit("worker_shutdown_timeout 60s", "worker_shutdown_timeout 1h")
    slow = nginx.enter_context(socket.create_server(str(nginx.folder / "slow.sock"), family=socket.AF_UNIX))
    slow.settimeout(PATIENCE_S)
    nginx.start()
    nginx.report("replicas=1&ready=1")
    for _ in range(5):
        nginx.enter_context(socket.create_connection(("127.0.0.1", nginx.port))).sendall(b"GET / HTTP/1.0\r\n\r\n")
    waiting = [nginx.enter_context(slow.accept()[0]) for _ in range(5)]

    old = set(nginx.workers())
    nginx.run("-s", "reload")
    wait_until(lambda: len(set(nginx.workers()) - old) == 2)
    status = nginx.after_decisions(3)
    assert (status["in_flight"], status["concurrency"]) == (5, 5)
    waiting[0].sendall(b"HTTP/1.0 204 No Content\r\n\r\n")
    nginx.status(lambda status: (status["in_flight"], status["served_total"]) == (4, 1))

    nginx.kill_workers()
    status = nginx.after_decisions(3)
    assert [status[key] for key in ("in_flight", "concurrency", "abandoned_total", "served_total")] == [0, 0, 4, 1]
    nginx.stop()
    table = trimtab.read_log(nginx.folder / "decisions.log")
    assert (table["metric.wait"].notna() == (table["metric.served"] > 0)).all()
    assert (table["metric.in_flight"].max(), table["metric.wait"].count()) == (5, 1)


def test_a_worker_that_dies_holding_the_lock_does_not_wedge_the_zone(jobs):
    """It holds the lock while it writes the log, so a full pipe stops it there."""
    os.mkfifo(jobs.folder / "decisions.log")
    pipe = os.open(jobs.folder / "decisions.log", os.O_RDWR | os.O_NONBLOCK)
    jobs.callback(os.close, pipe)
    jobs.start()
    decided(jobs, 8, 8, 80)
    decided(jobs, 8, 8, 0)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(pipe, b"x")
    wait_until(lambda: any("pipe_write" in Path(f"/proc/{pid}/wchan").read_text() for pid in jobs.workers()))
    jobs.kill_workers()
    os.read(pipe, 2**20)
    status = jobs.after_decisions()
    assert (status["desired"], status["reason"]) == (8, "down_window")


def test_slots_are_reused_and_a_failed_reload_changes_nothing(jobs):
    jobs.edit("worker_processes 2", "worker_processes 8")
    jobs.start()
    decided(jobs, 8, 8, 80)
    for _ in range(9):
        jobs.reload()
    jobs.set_policy(JOBS | {"max": 3})
    jobs.edit("worker_processes 8", "worker_processes 33")
    jobs.run("-s", "reload")
    wait_until(lambda: "needs a restart for more than 32 workers" in jobs.errors())
    assert decided(jobs, 8, 8, 0)["desired"] == 8
    assert "every slot" not in jobs.errors()


def test_each_rotated_log_replays(jobs):
    log, old = jobs.folder / "decisions.log", jobs.folder / "decisions.log.1"
    jobs.start()
    decided(jobs, 2, 2, 80)
    log.rename(old)
    jobs.run("-s", "reopen")
    wait_until(lambda: log.exists() and log.stat().st_size)
    decided(jobs, 8, 8, 0)
    jobs.stop()
    assert all(replay(*logs).startswith("Repeated exactly") for logs in ([old], [log], [old, log]))


def test_a_log_that_another_writer_holds_is_left_alone(jobs):
    log = jobs.folder / "decisions.log"
    with log.open("ab") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        jobs.start()
        assert (decided(jobs, 2, 2, 80)["desired"], log.stat().st_size) == (8, 0)
        assert "another writer holds it" in jobs.errors()
        fcntl.flock(other, fcntl.LOCK_UN)
    jobs.after_decisions()
    jobs.stop()
    assert replay(log).startswith("Repeated exactly")


def test_the_state_file_is_a_snapshot_and_a_damaged_one_is_set_aside(jobs):
    state = jobs.folder / "app.state"
    jobs.start()
    decided(jobs, 8, 8, 80)
    jobs.stop()
    restored = trimtab.Controller.restore(trimtab.Policy.from_dict(JOBS), state.read_bytes(), now_ms=0, downtime_ms=0)
    assert restored.step(t_ms=0, replicas=20, metrics=[0]).desired == 8

    # A controller without that memory would hold all 20 for a whole window.
    jobs.start()
    assert decided(jobs, 20, 20, 0)["desired"] == 8
    jobs.stop()
    state.write_bytes(damaged := state.read_bytes()[:-1])
    jobs.start()
    assert decided(jobs, 30, 30, 0)["desired"] == 30
    assert (jobs.folder / "app.state.refused").read_bytes() == damaged
    assert re.search("starts afresh.*cut short", jobs.errors())


def test_files_that_cannot_be_written_do_not_stop_decisions(jobs):
    jobs.edit("state=app.state log=decisions.log", "state=gone/app.state log=/dev/full")
    jobs.start()
    status = decided(jobs, 2, 2, 80)
    assert (status["desired"], status["file_errors_total"] >= 3) == (8, True)
    assert re.search("cannot write to.*No space left.*cannot save.*No such file", jobs.errors(), re.DOTALL)


def test_what_rules_have_learned_passes_unchanged_from_worker_to_worker(nginx):
    rules = [
        {"auto": {"rate": "arrivals", "backlog": "in_flight", "capacity": 10, "max_wait": "10s", "loss": 0.001}},
        {"forecast": {"metric": "arrivals", "per_replica": 10}},
        {"schedule": {"from": "0 17 * * FRI", "until": "0 2 * * SAT", "zone": "Europe/Berlin", "min": 3}},
    ]
    nginx.set_policy(POLICY | {"rules": rules})
    nginx.edit(ZONE, f"{ZONE} report_timeout=1h")
    nginx.start()
    nginx.report("replicas=2&ready=2")
    for disturb in (nginx.reload, nginx.kill_workers, nginx.reload):
        nginx.request("/")
        nginx.after_decisions()
        disturb()
    nginx.after_decisions()
    nginx.stop()

    # One controller that is never restarted, given the same observations, reaches the same state.
    entries = list(decoder.log((nginx.folder / "decisions.log").read_bytes()))
    steady, segments = trimtab.Controller(trimtab.Policy.from_dict(POLICY | {"rules": rules})), 0
    for entry in entries:
        if isinstance(entry, tuple):
            steady.step(**entry[0])
        elif entry["snapshot"]["now"] == (state := decoder.snapshot(steady.snapshot()))["now"]:
            assert entry["snapshot"] == state
            segments += 1
        else:
            # The kill fell between a step and its record.
            assert entry["snapshot"]["now"] > state["now"]
            break
    assert segments >= 2
    assert replay(nginx.folder / "decisions.log").startswith("Repeated exactly")


@each_release
def test_each_releases_configuration_still_decides(release, tmp_path):
    [example] = [path.parent for path in unpack(release, tmp_path / "release").glob("examples/nginx/**/policy.yaml")]
    with Nginx(tmp_path, trimtab.load(example / "policy.yaml").to_dict(), example) as nginx:
        nginx.start()
        assert wait_until(lambda: nginx.report("replicas=2&ready=2")).status == 204
        assert nginx.after_decisions(1)["desired"] == 2


def test_requests_are_served_while_the_state_file_waits_for_the_disk(jobs, monkeypatch):
    source = "#include <unistd.h>\nint fsync(int fd) { while (access(STALL, F_OK) == 0) usleep(1000); return 0; }"
    stall, shim = jobs.folder / "stall", jobs.folder / "shim.so"
    output_of("cc", "-shared", "-fPIC", f'-DSTALL="{stall}"', "-xc", "-", "-o", shim, stdin=source)
    monkeypatch.setenv("LD_PRELOAD", str(shim))
    jobs.edit("worker_processes 2", "worker_processes 1")
    stall.touch()
    jobs.start()
    try:
        decided(jobs, 2, 2, 80)
        assert (jobs.after_decisions()["file_errors_total"] > 0, (jobs.folder / "app.state").exists()) == (True, False)
    finally:
        stall.unlink()
    wait_until((jobs.folder / "app.state").exists)
