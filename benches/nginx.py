"""What the module adds to nginx's instructions for a proxied request. `make bench-nginx` runs this."""

import contextlib
import http.client
import re
import sys
import tempfile
from pathlib import Path

from nginx_server import MODULE, Nginx, running, wait_until
from programs import output_of

POLICY = {"max": 10, "interval": "1s", "rules": [{"total": {"metric": "arrivals", "per_replica": 1e9}}]}
MOST = 0.03
# Starting and stopping take a varying few requests of their own, which must be small beside the difference.
FEW, MANY = 200, 10_200
ORDERS = "trimtab-orders 1\nsender 1\nvalid_ms 600000\nthreshold_us 250000\n"
PASS, ZONE = "proxy_pass http://app;", "trimtab_zone app;"


def configure(nginx: Nginx, mode: str, port: int, workers: int, *, keeps_alive: bool) -> None:
    """Every request then costs as little as nginx can make it, so the module's share is at its highest."""
    servers = f"server 127.0.0.1:{port};" * workers + "keepalive 8;" * keeps_alive
    nginx.edit("access_log access.log", "access_log off; keepalive_requests 1000000")
    nginx.edit(PASS, PASS + 'proxy_http_version 1.1; proxy_set_header Connection "";' * keeps_alive)
    if mode == "alone":
        (nginx.folder / "backends.conf").write_text(servers)
    else:
        nginx.edit(ZONE, f"{ZONE * (mode == 'obeying')} upstream app {{ {servers} }}")
    if mode == "without":
        nginx.edit(f'load_module "{MODULE}";', "")
        nginx.edit("trimtab_sync app;", "")


def instructions(mode: str, port: int, workers: int, requests: int, *, keeps_alive: bool) -> int:
    with tempfile.TemporaryDirectory() as folder, Nginx(folder, POLICY if mode == "alone" else None) as nginx:
        configure(nginx, mode, port, workers, keeps_alive=keeps_alive)
        counts = Path(folder) / "counts"
        valgrind = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={counts}"]
        with running(*valgrind, *nginx.command, "-g", "daemon off; master_process off;") as process:
            wait_until(lambda: nginx.request("/", control=True))
            if mode == "obeying":
                lines = "".join(f"worker {index} 127.0.0.1 {port}\n" for index in range(workers))
                orders = f"{ORDERS}workers {workers}\n{lines}end\n"
                output_of("curl", "-fsS", "-XPUT", "--data-binary", orders, f"127.0.0.1:{nginx.control_port}/trimtab")
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", nginx.port)) as client:
                for _ in range(requests):
                    client.request("GET", "/")
                    assert client.getresponse().read().startswith(b"GIF")
            if mode == "obeying":
                assert f"arrived {requests}\n" in nginx.request("/trimtab", control=True).text
            # Without a master, a signal that comes between two events is seen only at the next.
            process.terminate()
            wait_until(lambda: process.poll() is not None or nginx.request("/", control=True) is None)
        return int(re.findall(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)[0])


def main() -> int:
    print("| Workers | Connections to them | Without | Obeying a daemon | Deciding alone |\n|---|---|---|---|---|")
    shares = []
    with tempfile.TemporaryDirectory() as folder, Nginx(folder) as backend:
        backend.edit(PASS, "empty_gif;")
        backend.start()
        for workers, keeps_alive in [(1, True), (1, False), (8, True)]:
            counts = [
                [instructions(mode, backend.port, workers, count, keeps_alive=keeps_alive) for count in (FEW, MANY)]
                for mode in ("without", "obeying", "alone")
            ]
            without, *others = ((many - few) / (MANY - FEW) for few, many in counts)
            shares += [count / without - 1 for count in others]
            row = f"| {workers} | {'Kept alive' if keeps_alive else 'One for each request'} | {without:,.0f} |"
            print(row, *(f"{count - without:+,.0f}, or {count / without - 1:.1%} |" for count in others))
    print("met:" if max(shares) < MOST else "MISSED:", f"under {MOST:.0%}")
    return int(max(shares) >= MOST)


if __name__ == "__main__":
    sys.exit(main())
