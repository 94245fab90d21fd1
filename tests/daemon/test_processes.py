"""The target that runs the workers itself."""

import itertools
import os
import signal

import pytest
from daemon.rig import free_port, is_alive, policy
from nginx_server import wait_until

# It notes its start, and on a signal finishes its work once the test lets it.
WORKER = """
echo "$$ $TRIMTAB_INDEX $1 ${NOTE-}" >>started
trap 'touch "stopping$1"; while [ -e busy ]; do sleep 0.1; done; touch "finished$1"; exit' TERM QUIT
while :; do sleep 0.1 & wait; done 2>/dev/null
"""


def workers(daemon, *, jobs, script=WORKER, bounds=None, **keys):
    daemon.put("worker", script)
    daemon.put("started", "")
    target = {"processes": {"command": ["sh", "worker", "{index}"]} | keys}
    return {"w": daemon.workload("w", jobs=jobs, target=target, policy=policy(**bounds or {}))}


def started(daemon):
    return [line.split() for line in (daemon.folder / "started").read_text().splitlines()]


def running(daemon):
    return sorted(int(index) for pid, index, *_ in started(daemon) if is_alive(pid))


def counts(daemon):
    return tuple(map(daemon.status("w").get, ("requested", "ready")))


def test_a_worker_counts_as_ready_while_its_probe_passes(daemon):
    daemon.start(workers(daemon, jobs=30, ready={"command": ["test", "-e", "ready{index}"]}))
    wait_until(lambda: running(daemon) == [0, 1, 2])
    daemon.decide("w", 3)
    assert counts(daemon) == (3, 0)
    daemon.put("ready1", "")
    wait_until(lambda: counts(daemon) == (3, 1))
    (daemon.folder / "ready1").unlink()
    wait_until(lambda: counts(daemon) == (3, 0))
    assert len(started(daemon)) == 3


def test_a_worker_is_told_its_port_and_probed_there(daemon):
    script = 'exec python3 -m http.server --bind 127.0.0.1 "$PORT" >/dev/null'
    daemon.start(workers(daemon, jobs=10, script=script, first_port=free_port(), ready={"tcp": "127.0.0.1:{port}"}))
    wait_until(lambda: counts(daemon) == (1, 1))


@pytest.fixture
def quit_is_ignored():
    """As it is for a script's background jobs, and for whatever they start."""
    before = signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGQUIT, before)


@pytest.mark.usefixtures("quit_is_ignored")
def test_the_newest_workers_are_stopped_and_may_finish(daemon):
    daemon.put("busy", "")
    daemon.start(workers(daemon, jobs=30, stop_signal="SIGQUIT", stop_timeout="1h"))
    wait_until(lambda: running(daemon) == [0, 1, 2])
    daemon.put("w.jobs", 10)
    wait_until(lambda: len(list(daemon.folder.glob("stopping*"))) == 2)
    # A place is not filled again until its worker has gone.
    daemon.put("w.jobs", 20)
    wait_until(lambda: counts(daemon) == (2, 1))
    assert (running(daemon), len(started(daemon))) == ([0, 1, 2], 3)
    (daemon.folder / "busy").unlink()
    wait_until(lambda: len(started(daemon)) == 4 and running(daemon) == [0, 1])
    daemon.stop()
    assert (running(daemon), len(list(daemon.folder.glob("finished*")))) == ([], 3)


def test_a_worker_that_will_not_stop_is_killed_with_its_children(daemon):
    script = "trap '' TERM; sleep 600 & echo \"$! 0\" >>started; wait"
    daemon.start(workers(daemon, jobs=10, script=script, stop_timeout="500ms"))
    wait_until(lambda: running(daemon))
    daemon.stop()
    wait_until(lambda: not running(daemon))


def test_a_worker_that_dies_is_replaced(daemon):
    daemon.start(workers(daemon, jobs=20))
    wait_until(lambda: running(daemon) == [0, 1])
    os.kill(int(started(daemon)[0][0]), signal.SIGKILL)
    wait_until(lambda: len(started(daemon)) == 3 and running(daemon) == [0, 1])
    wait_until(lambda: daemon.said("ended with signal: 9"))


def test_restarts_back_off(daemon):
    daemon.start(workers(daemon, jobs=10, script="cut -d ' ' -f 1 /proc/uptime >>started; exit 7"))
    wait_until(lambda: len(started(daemon)) >= 4)
    gaps = [float(later) - float(earlier) for (earlier,), (later,) in itertools.pairwise(started(daemon))]
    assert [gap > least - 0.02 for gap, least in zip(gaps, (0.5, 1, 2), strict=False)] == [True] * 3
    assert daemon.status("w")["problems"] == {"replica": "worker 0: sh ended with exit status: 7"}


def test_a_worker_that_never_becomes_ready_is_replaced(daemon):
    daemon.start(workers(daemon, jobs=10, ready={"command": ["false"]}, ready_timeout="1s"))
    wait_until(lambda: len(started(daemon)) > 1 and daemon.said("worker 0: not ready within 1s"))


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_restart_runs_the_same_count_and_no_second_fleet(daemon, ending):
    daemon.start(workers(daemon, jobs=40, bounds={"min": 0, "down": {"window": "1h"}}))
    wait_until(lambda: running(daemon) == [0, 1, 2, 3])
    getattr(daemon, ending)()
    wait_until(lambda: not running(daemon))
    daemon.put("w.jobs", 0)
    daemon.start()
    wait_until(lambda: running(daemon) == [0, 1, 2, 3])
    daemon.decide("w", 2)
    assert daemon.decision("w")["reason"] == "down_window"


def test_a_reload_leaves_workers_running_until_their_workload_goes(daemon):
    workloads = workers(daemon, jobs=10, env={"NOTE": "old"})
    daemon.start(workloads)
    wait_until(lambda: running(daemon) == [0])
    workloads["w"]["target"]["processes"]["env"] = {"NOTE": "new{index}"}
    assert daemon.reload(workloads)
    daemon.decide("w", 1)
    daemon.put("w.jobs", 20)
    wait_until(lambda: running(daemon) == [0, 1])
    assert [line[3] for line in started(daemon)] == ["old", "new1"]
    assert daemon.reload({})
    wait_until(lambda: not running(daemon))


def test_check_starts_no_worker(daemon):
    daemon.configure(workers(daemon, jobs=30))
    assert "Scale from 1 to 3" in daemon.check().stdout
    assert (started(daemon), daemon.state.exists()) == ([], False)
