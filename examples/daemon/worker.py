#!/usr/bin/env python3
"""A pretend worker, which finishes the job in hand when it is told to stop. usage: worker.py BROKER_URL"""

import signal
import sys
import time
import urllib.request

stopping = False
# The broker is on this machine, whatever proxy the environment names.
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def stop(*_: object) -> None:
    global stopping
    stopping = True


def post(path: str) -> str:
    with opener.open(sys.argv[1] + path, data=b"") as answer:
        return str(answer.read().decode())


signal.signal(signal.SIGTERM, stop)
while not stopping:
    if job := post("/take"):
        time.sleep(0.1)
        post(f"/done/{job}")
