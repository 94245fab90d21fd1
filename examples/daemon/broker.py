#!/usr/bin/env python3
"""A pretend job queue with Prometheus metrics, and a burst of jobs for it. usage: broker.py [PORT]"""

import contextlib
import queue
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Seconds, and jobs a second.
BURST = [(4, 0), (10, 6), (14, 55), (12, 12), (16, 0)]


class Broker(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.jobs: queue.Queue[int] = queue.Queue()
        self.queued = 0
        self.done: set[str] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def burst(self) -> Iterator[int]:
        """Queues the jobs as their times come, and gives each rate as it begins."""
        for seconds, rate in BURST:
            yield rate
            start = time.monotonic()
            for job in range(seconds * rate):
                time.sleep(max(0, start + job / rate - time.monotonic()))
                self.queued += 1
                self.jobs.put(self.queued)
            time.sleep(max(0, start + seconds - time.monotonic()))


class Handler(BaseHTTPRequestHandler):
    server: Broker

    def do_GET(self) -> None:
        self.answer(f"jobs_queued_total {self.server.queued}\njobs_waiting {self.server.jobs.qsize()}\n")

    def do_POST(self) -> None:
        """/take gives a job's number, or nothing. /done/NUMBER reports it."""
        job = ""
        if self.path == "/take":
            with contextlib.suppress(queue.Empty):
                job = str(self.server.jobs.get(timeout=0.5))
        else:
            self.server.done.add(self.path)
        self.answer(job)

    def answer(self, text: str) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        """The daemon's decisions are what there is to watch."""


if __name__ == "__main__":
    broker = Broker(int(sys.argv[1]) if sys.argv[1:] else 8470)
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            for rate in broker.burst():
                print(f"{rate} jobs a second", flush=True)
