"""A web server that is slow to start and dies at once on SIGTERM. It notes each request in the file `served`.

usage: web_worker.py START_SECONDS AT_ONCE
"""

import hashlib
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

places = threading.Semaphore(int(sys.argv[2]))
inside = set()


def note(name, *words):
    with open(name, "a") as file:
        file.write(" ".join(map(str, words)) + "\n")


def until(name):
    while name and not Path(name).exists():
        time.sleep(0.02)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def do_GET(self):
        url = urlsplit(self.path)
        asked, body = dict(parse_qsl(url.query)), self.body()
        inside.add(self)
        note("served", asked.get("id", "-"), os.getpid(), len(inside))
        try:
            getattr(self, url.path.strip("/") or "echo")(asked, body)
        finally:
            inside.discard(self)

    do_POST = do_HEAD = do_GET

    def echo(self, asked, body):
        until(asked.get("until"))
        with places:
            time.sleep(float(asked.get("work", 0)))
        facts = {"pid": os.getpid(), "note": os.environ.get("NOTE"), "path": self.path, "headers": self.headers.items()}
        text = json.dumps(facts | {"peer": self.client_address[1], "sha": hashlib.sha256(body).hexdigest()}).encode()
        text = text.ljust(int(asked.get("size", 0)))
        self.send_response(int(asked.get("code", 200)))
        for pair in [("Content-Length", len(text)), ("Connection", "x-hop"), ("X-Hop", "1"), ("Keep-Alive", "max=9")]:
            self.send_header(*pair)
        self.end_headers()
        inside.discard(self)
        self.wfile.write(text * (self.command != "HEAD"))
        self.close_connection |= "close" in asked

    def events(self, asked, _):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"9\r\ndata: 1\n\n\r\n")
        until(asked["until"])
        self.wfile.write(b"9\r\ndata: 2\n\n\r\n0\r\n\r\n")

    def socket(self, *_):
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello\n"
        )
        for line in self.rfile:
            self.wfile.write(line.upper())
        self.close_connection = True

    def crash(self, *_):
        os._exit(1)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        """The door hangs up when a client does."""


note("started", os.getpid(), os.environ["TRIMTAB_INDEX"], os.environ["PORT"])
time.sleep(float(sys.argv[1]))
until(os.environ.get("AWAITS"))
server = Server(("127.0.0.1", int(os.environ["PORT"])), Handler)
note("opened", time.monotonic())
server.serve_forever()
