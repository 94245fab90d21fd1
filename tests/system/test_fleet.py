"""nginx deciding alone, with two workers, 0.2.0's actuator and slow-starting backends, under a bounded load."""

import json
import shlex
import subprocess
import sys

import trimtab
from frozen.examples import RELEASES, unpack
from nginx_server import Nginx, children, running, wait_until
from programs import output_of

# The load is about 150 requests a second, and cannot pass 200. A tenth of it asks for the whole fleet, a third of it is
# too much for one backend, and the whole fleet can take all of it. So a busy machine changes nothing.
PER_REPLICA, LIMIT, MOST = 3, 50, 5
POLICY = {
    "min": 1,
    "max": MOST,
    "interval": "500ms",
    "startup": "2s",
    "history": "expire",
    "down": {"window": "1h"},
    "rules": [
        {"total": {"metric": "arrivals", "per_replica": PER_REPLICA, "limit": LIMIT}},
        # This asks for nothing, and puts the number that were shed in the log.
        {"total": {"metric": "rejected", "per_replica": 1e6, "only": "up"}},
    ],
}
# Pausing wrk's only thread bounds the rate. Its own delay() does not, once a reload has closed connections.
PACE = """
local ffi = require("ffi")
ffi.cdef("int usleep(unsigned)")
function request() ffi.C.usleep(6000) return wrk.format() end
"""


def actuator(nginx):
    """Its backends take a second to start, and longer for as long as the file `hold` is there."""
    control, folder = f"http://127.0.0.1:{nginx.control_port}", nginx.folder
    example = unpack(next(it for it in RELEASES if it.name == "0.2.0"), folder / "release") / "examples/nginx"
    options = {
        "status": f"{control}/status",
        "report": f"{control}/report",
        "address": f"unix:{folder}/{{n}}.sock",
        "upstream": folder / "backends.conf",
        "reload": shlex.join([*nginx.command, "-s", "reload"]),
        "every": 0.1,
        "drain": 1,
    }
    held = ["sh", "-c", 'while [ -e hold ]; do sleep 0.1; done; exec "$@"', "held"]
    backend = [*held, sys.executable, example / "backend.py", "{address}", "1"]
    flags = [f"--{name}={value}" for name, value in options.items()]
    return running(sys.executable, example / "actuator.py", *flags, "--", *backend, cwd=folder)


def load(nginx):
    (nginx.folder / "pace.lua").write_text(PACE)
    options = ["-t1", "-c16", "-d300s", "-s", nginx.folder / "pace.lua"]
    return running("wrk", *options, f"http://127.0.0.1:{nginx.port}/", stdout=subprocess.DEVNULL)


def held_by_the_window(status):
    return (status["desired"], status["reason"], status["proposed"]) == (MOST, "down_window", 0)


def test_the_fleet_follows_the_load_and_the_log_replays(tmp_path):
    with Nginx(tmp_path, POLICY) as nginx:
        nginx.start()
        with actuator(nginx) as fleet:
            nginx.status(lambda status: status["ready"] == 1 == status["desired"])

            # The fleet is asked to grow, and until it has, load is shed.
            (tmp_path / "hold").touch()
            with load(nginx):
                nginx.status(lambda status: (status["replicas"], status["ready"]) == (MOST, 1) and status["admit"] < 1)
                shed = wait_until(lambda: (reply := nginx.request("/")).status == 503 and reply)
                assert int(shed.headers["Retry-After"]) >= 1
                (tmp_path / "hold").unlink()
                nginx.status(lambda status: status["ready"] == MOST)

                # With the fleet ready, the same load is all served, through a reload and the death of the workers.
                before = nginx.after_decisions()
                nginx.reload()
                nginx.kill_workers()
                after = nginx.status(lambda status: status["served_total"] > before["served_total"] + 300)
                assert after["rejected_total"] == before["rejected_total"] > 0
                assert nginx.request("/").text.startswith("Hello from")

            # With no load left, only the controller's memory holds the fleet. It has also learned the start-up time.
            learned = nginx.status(held_by_the_window)["startup_s"]
            assert learned >= 1
            for disturb in (nginx.reload, nginx.kill_workers, nginx.restart):
                disturb()
                status = nginx.after_decisions()
                assert (held_by_the_window(status), status["startup_s"], status["in_flight"]) == (True, learned, 0)
            wait_until(lambda: len(children(fleet)) == MOST)

            nginx.set_policy(POLICY | {"down": {"window": "2s"}})
            nginx.reload()
            nginx.status(lambda status: status["desired"] == status["replicas"] == status["ready"] == 1)
            wait_until(lambda: len(children(fleet)) == 1)
            assert nginx.request("/").status == 200
            nginx.after_decisions()
        nginx.stop()
        assert nginx.deaths() == {"9"}

    log = tmp_path / "decisions.log"
    table = trimtab.read_log(log)
    replayed = json.loads(output_of(sys.executable, "-m", "trimtab", "replay", log, "--json"))
    assert (replayed["decisions"], replayed["differences"], replayed["other_logic"]) == (len(table), 0, [])
    assert replayed["segments"] >= 6

    # A controller that had lost its state would have measured no start-up time.
    assert table.startup_ms[table.startup_ms.first_valid_index() :].notna().all()

    short = table["metric.arrivals"] > table.ready * LIMIT
    shedding = table.admit < 1
    assert not (shedding & ~short).any()
    # A tick's count may include requests that were shed while the tick before was deciding.
    allowed = shedding.shift(1, fill_value=False) | shedding.shift(2, fill_value=False)
    assert not ((table["metric.rejected"] > 0) & ~allowed).any()
    assert (table["metric.rejected"] > 0).any()
    growth = table[table.activated_ms.notna() & (table.desired == MOST)].iloc[0]
    assert growth["metric_t_ms.arrivals"] <= growth.t_ms <= growth.commanded_ms <= growth.activated_ms
