"""A real worker for the system tests. usage: worker.py redis PORT | worker.py http"""

import os
import signal
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

stopping = []
signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))


def take_jobs(port):
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rw", newline="") as redis:

        def ask(command):
            print(command, end="\r\n", file=redis, flush=True)
            return redis.readline().strip()

        while not stopping:
            job = redis.readline().strip() if ask("LPOP jobs") != "$-1" else None
            time.sleep(0.1)
            if job:
                ask(f"RPUSH done {job}:{os.environ['TRIMTAB_INDEX']}")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(os.environ["TRIMTAB_INDEX"].encode())

    def log_message(self, *_):
        pass


def serve():
    with HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler) as server:
        server.timeout = 0.1
        while not stopping:
            server.handle_request()


if __name__ == "__main__":
    take_jobs(int(sys.argv[2])) if sys.argv[1] == "redis" else serve()
