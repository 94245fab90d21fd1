"""The daemon's server, as other clients than the rig's see it."""

import contextlib
import http.client
import os

from nginx_server import PATIENCE_S
from programs import output_of


def code(port, path, host, address="127.0.0.1"):
    """The status of the answer to a request that calls the server `host`."""
    with contextlib.closing(http.client.HTTPConnection(address, port, timeout=PATIENCE_S)) as connection:
        connection.request("GET", path, headers={"Host": host})
        return connection.getresponse().status


def chromium(folder):
    """The command for a browser that can reach nothing but loopback."""
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --no-proxy-server"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return ["chromium", *flags.split(), local, f"--user-data-dir={folder / 'browser'}"]


def rendered(folder, port):
    return output_of(*chromium(folder), "--virtual-time-budget=1000", "--dump-dom", f"http://127.0.0.1:{port}/")
