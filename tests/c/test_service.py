"""The whole C host of the examples, on real clocks and files."""

import subprocess
import sys

import pytest
import trimtab
from nginx_server import wait_until
from programs import ROOT, build_c, output_of

# The order of these metrics is not the host's. The load asks for the maximum, however busy the machine is.
POLICY = {
    "max": 8,
    "interval": "50ms",
    "startup": "1h",
    "history": "expire",
    "down": {"window": "3m"},
    "rules": [
        {"total": {"metric": "failed", "per_replica": 1e9}},
        {"total": {"metric": "arrivals", "per_replica": 20, "limit": 25}},
    ],
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_c(ROOT / "examples/c/service.c", tmp_path_factory.mktemp("service"), flags=["-std=c11"])


@pytest.fixture
def service(program, tmp_path):
    (tmp_path / "policy.bin").write_bytes(trimtab.Policy.from_dict(POLICY).to_bytes())
    return [program, tmp_path / "policy.bin", tmp_path]


def refusal(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    return done.stderr


def test_it_sheds_and_grows_then_resumes_after_a_kill_and_its_log_replays(service, tmp_path):
    with subprocess.Popen([*service, "2000", "2000"], stdout=subprocess.PIPE, text=True) as first:
        try:
            lines = [first.stdout.readline() for _ in range(4)]
            assert "another host is using it" in refusal(*service, "0", "1")
        finally:
            first.kill()
    assert lines[0].endswith(" 0 shed, 1 ready: request 8 (maximum)\n")
    assert " 0 failed" not in lines[0]
    assert " 0 shed" not in lines[3]
    output_of(*service, "0", "2")

    log = tmp_path / "trimtab.log"
    assert output_of(sys.executable, "-m", "trimtab", "replay", log).endswith("from a log of 2 segments.\n")
    table = trimtab.read_log(log)
    assert table["metric.arrivals"][0] > table["metric.failed"][0] > 0
    # The second run had no load, so only the first can have put 8 in the down window.
    saved = (tmp_path / "trimtab.snapshot").read_bytes()
    controller = trimtab.Controller.restore(trimtab.Policy.from_dict(POLICY), saved, now_ms=0, downtime_ms=0)
    assert controller.step(t_ms=0, replicas=8, metrics=[0, 0]).desired == 8


def test_a_damaged_snapshot_is_set_aside_and_a_full_disk_stops_nothing(service, tmp_path):
    (tmp_path / "trimtab.snapshot").write_bytes(b"TRIMS")
    (tmp_path / "trimtab.log").symlink_to("/dev/full")
    assert output_of(*service, "2000", "2").count("request 8") == 2
    assert (tmp_path / "trimtab.snapshot.refused").read_bytes() == b"TRIMS"


def test_its_own_policy_runs_and_one_with_another_metric_is_refused(service):
    service[1].write_bytes(trimtab.load(ROOT / "examples/c/service.yaml").to_bytes())
    assert "request 1 " in output_of(*service, "0", "1")
    assert "`trimtab export FILE" in refusal(service[0], ROOT / "examples/c/service.yaml", service[2], "0", "1")
    service[1].write_bytes(trimtab.load(ROOT / "examples/policies/total.yaml").to_bytes())
    assert "neither among the tick's values nor a meter's" in refusal(*service, "0", "1")


def test_a_log_that_is_full_or_moved_begins_again_and_each_part_replays(service, tmp_path):
    with (tmp_path / "trimtab.log").open("wb") as full:
        full.truncate(16 << 20)
    with subprocess.Popen([*service, "100", "2000"], stdout=subprocess.PIPE, text=True) as host:
        try:
            host.stdout.readline()
            (tmp_path / "trimtab.log").rename(tmp_path / "moved.log")
            wait_until(lambda: (tmp_path / "trimtab.log").exists() and trimtab.read_log(tmp_path / "trimtab.log").size)
        finally:
            host.kill()
    assert (tmp_path / "trimtab.log.1").stat().st_size == 16 << 20
    for name in ("moved.log", "trimtab.log"):
        assert output_of(sys.executable, "-m", "trimtab", "replay", tmp_path / name).startswith("Repeated exactly")


def test_the_manual_shows_the_whole_host_in_under_40_lines():
    source = (ROOT / "examples/c/service.c").read_text()
    assert (source in (ROOT / "docs/guide/c.md").read_text(), source.count("\n") < 40) == (True, True)
