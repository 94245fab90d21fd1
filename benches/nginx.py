"""nginx's throughput with the module, as a share of its throughput without. `make bench-nginx` runs this."""

import argparse
import os
import re
import statistics
import tempfile
from pathlib import Path

from nginx_server import MODULE, Nginx
from programs import output_of

POLICY = {"max": 10, "interval": "1s", "rules": [{"total": {"metric": "arrivals", "per_replica": 1e9}}]}
TARGET = 0.97


def configure(nginx: Nginx, *, proxied: bool, metered: bool) -> None:
    nginx.edit("worker_processes 2", "worker_processes 1")
    nginx.edit("access_log access.log", "access_log off; keepalive_requests 1000000000")
    if proxied:
        # nginx is its own backend, at the other port.
        (nginx.folder / "backends.conf").write_text(f"server 127.0.0.1:{nginx.control_port}; keepalive 64;")
        nginx.edit("http://app;", 'http://app; proxy_http_version 1.1; proxy_set_header Connection "";')
        nginx.edit("location = /status", "location / { empty_gif; } location = /status")
    else:
        nginx.edit("proxy_pass http://app;", "empty_gif;")
    if not metered:
        nginx.edit(f'load_module "{MODULE}";', "")
        path = nginx.folder / "nginx.conf"
        path.write_text(re.sub(r"\btrimtab\w* app[^;]*;", "", path.read_text()))


def cpu_ns(pid: int) -> int:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def measure(seconds: int, *, proxied: bool, metered: bool) -> tuple[float, float]:
    """Requests a second, and the worker's microseconds of CPU for each."""
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, Nginx(folder, POLICY) as nginx:
        configure(nginx, proxied=proxied, metered=metered)
        nginx.start()
        nginx.report("replicas=1&ready=1")
        [worker] = nginx.workers()
        os.sched_setaffinity(worker, cores[:1])
        before = cpu_ns(worker)
        wrk = f"taskset -c {cores[-1]} wrk -t1 -c32 -d{seconds}s http://127.0.0.1:{nginx.port}/"
        output = output_of(*wrk.split())
        spent_ns = cpu_ns(worker) - before
        found = re.search(r"(\d+) requests in.*Requests/sec: *([\d.]+)", output, re.DOTALL)
        assert found, output
        assert "Non-2xx" not in output, output
        requests = int(found[1])
        if metered:
            nginx.status(lambda status: status["served_total"] >= requests and status["decisions_total"] > 0)
        return float(found[2]), spent_ns / 1000 / requests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=120, help="of runs, with and without (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=1, help="for each run (default: %(default)s)")
    options = parser.parse_args()
    print(f"Load average before starting: {os.getloadavg()[0]:.1f}. Target: {TARGET:.0%} or more.\n")
    print("| Location | Without | With | Share | Middle half of the pairs | CPU a request, without | With |")
    print("|---|---|---|---|---|---|---|")
    for name, proxied in [("`empty_gif`", False), ("`proxy_pass`", True)]:
        runs: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
        for pair in range(options.pairs):
            for metered in (False, True) if pair % 2 else (True, False):
                runs[metered].append(measure(options.seconds, proxied=proxied, metered=metered))
        shares = [with_[0] / without[0] for without, with_ in zip(runs[False], runs[True], strict=True)]
        low, share, high = statistics.quantiles(shares)
        rate, cpu = ({key: statistics.median(run[at] for run in runs[key]) for key in runs} for at in (0, 1))
        print(
            f"| {name} | {rate[False]:,.0f}/s | {rate[True]:,.0f}/s | {share:.1%} | {low:.1%} to {high:.1%} "
            f"| {cpu[False]:.2f} µs | {cpu[True]:.2f} µs |"
        )


if __name__ == "__main__":
    main()
