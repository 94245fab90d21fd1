"""Full disks, power cuts and second writers. A limit on the size of files stands in for a full disk."""

import io
import json
import os
import resource
import stat
import subprocess
import sys
import tracemalloc

import pytest
import trimtab
from programs import ROOT

TOTAL = ROOT / "examples/policies/total.yaml"
OBSERVATION = '{"t_ms": 0, "replicas": 4, "metrics": {"jobs": 500}}\n'
FLEET = ["scenario:steady", "--capacity", "100"]


def command(*arguments):
    return [sys.executable, "-B", "-m", "trimtab", *arguments]


def run(*arguments, room=resource.RLIM_INFINITY, stdin=""):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    return subprocess.run(command(*arguments), input=stdin, capture_output=True, text=True, preexec_fn=limit)


@pytest.mark.parametrize(
    "arguments",
    [
        ["export", TOTAL, "-o"],
        ["tune", TOTAL, *FLEET, "--grid", "down.window=1m", "--loss", "0.5", "-o"],
        ["simulate", TOTAL, *FLEET, "--report"],
        ["simulate", TOTAL, *FLEET, "--snapshot"],
    ],
    ids=lambda arguments: arguments[0] + arguments[-1],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, arguments):
    path = tmp_path / "output"
    path.write_text("what was there")
    done = run(*arguments, path, room=20)
    assert (done.returncode, f"{path}: File too large" in done.stderr) == (2, True), done.stderr
    assert (path.read_text(), list(tmp_path.iterdir())) == ("what was there", [path])


def test_an_output_keeps_its_link_and_its_mode_and_may_be_a_pipe(tmp_path):
    link, path = tmp_path / "link", tmp_path / "policy.bin"
    link.symlink_to(path)
    path.touch(0o640)
    assert run("export", TOTAL, "-o", link).returncode == 0
    assert (link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == (True, 0o640)
    assert path.read_bytes() == trimtab.load(TOTAL).to_bytes()
    assert json.loads(run("export", TOTAL, "--format", "json", "-o", "/dev/stdout").stdout)["rules"]


@pytest.mark.parametrize("room", [0, 100])
def test_a_full_disk_stops_no_decision_and_the_log_goes_on_later(tmp_path, room):
    log = tmp_path / "app.log"
    done = run("decide", TOTAL, "--log", log, room=room, stdin=OBSERVATION * 3)
    assert [json.loads(line)["desired"] for line in done.stdout.splitlines()] == [17] * 3
    assert (done.returncode, "the decision log has lost a record" in done.stderr) == (0, True)
    run("decide", TOTAL, "--log", log, stdin=OBSERVATION)
    assert run("replay", log).stdout.startswith("Repeated exactly: 1 decision,")


@pytest.mark.parametrize("content", [bytes(3), bytes(2**21), b"TRI" + bytes(4093)], ids=len)
def test_a_log_that_a_power_cut_left_as_zeros_goes_on(tmp_path, content):
    log = tmp_path / "app.log"
    log.write_bytes(content)
    trimtab.Controller(trimtab.load(TOTAL), log=log).step(**json.loads(OBSERVATION))
    with pytest.warns(UserWarning, match="cut off"):
        assert list(trimtab.read_log(log).desired) == [17]


def test_another_file_that_begins_with_zeros_is_left_alone(tmp_path):
    (tmp_path / "image").write_bytes(bytes(2**17) + b"CD001")
    with pytest.raises(ValueError, match="something other than a decision log"):
        trimtab.Controller(trimtab.load(TOTAL), log=tmp_path / "image")


def test_a_second_process_is_refused_until_the_first_has_died(tmp_path):
    log, pipes = tmp_path / "app.log", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command("decide", TOTAL, "--log", log), **pipes) as first:
        os.write(first.stdin.fileno(), OBSERVATION.encode())
        first.stdout.readline()
        before, second = log.read_bytes(), run("decide", TOTAL, "--log", log, stdin=OBSERVATION)
        assert (second.returncode, "another process is writing" in second.stderr) == (2, True)
        assert log.read_bytes() == before
        first.kill()
    assert run("decide", TOTAL, "--log", log, stdin=OBSERVATION).returncode == 0
    assert run("replay", log).stdout.startswith("Repeated exactly: 2 decisions")


def test_a_table_takes_under_five_times_its_log(tmp_path):
    file = io.BytesIO()
    controller = trimtab.Controller(trimtab.load(TOTAL), log=file)
    trimtab.read_log(file.getvalue())
    for tick in range(10_000):
        controller.step(t_ms=tick * 15_000, replicas=9, metrics=[tick * 7.1 % 500])
    (tmp_path / "app.log").write_bytes(file.getvalue())
    tracemalloc.start()
    try:
        assert len(trimtab.read_log(tmp_path / "app.log")) == 10_000
        assert tracemalloc.get_traced_memory()[1] < 5 * file.tell()
    finally:
        tracemalloc.stop()
