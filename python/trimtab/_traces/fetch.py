"""One request to a Prometheus server, with retries and a deadline."""

import json
import time
from collections.abc import Mapping
from concurrent.futures import Future
from concurrent.futures import TimeoutError as Late
from http.client import HTTPException, IncompleteRead
from threading import Thread
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from ..errors import Error
from .options import MAX_BYTES

_WAITS_S = (0.5, 1.0, 2.0)
_LONGEST_WAIT_S = 30
_PASSING = {429: "is limiting requests", **dict.fromkeys((502, 503, 504), "is unavailable or overloaded")}


class _Answer(NamedTuple):
    status: int
    body: bytes
    retry_after: str = ""
    is_cut: bool = False


class _Redirects(HTTPRedirectHandler):
    """Credentials follow a redirect to the same server, or to its HTTPS port, and go nowhere else."""

    def redirect_request(self, request: Request, *others: Any) -> Request | None:
        onward = super().redirect_request(request, *others)
        if onward:
            old, new = urlsplit(request.full_url), urlsplit(onward.full_url)
            is_upgrade = (old.scheme, new.scheme) == ("http", "https") and not old.port and not new.port
            if old.hostname == new.hostname and (is_upgrade or (old.scheme, old.port) == (new.scheme, new.port)):
                onward.unredirected_hdrs = dict(request.unredirected_hdrs)
        return onward


def fetch(url: str, headers: Mapping[str, str], timeout_s: float) -> dict[str, Any]:
    """The server's reply, which may be an error of its own. `timeout_s` applies to each try."""
    for wait_s in (*_WAITS_S, None):
        answer = _within(timeout_s, url, headers)
        try:
            reply = json.loads(answer.body)
        except (ValueError, RecursionError):
            reply = None
        is_cut = reply is None and answer.status == 200 and (answer.is_cut or answer.body.lstrip()[:1] in (b"{", b""))
        # Prometheus itself answers 503 for a query that is too slow, which would only be so again.
        is_too_slow = isinstance(reply, dict) and reply.get("errorType") == "timeout"
        if is_too_slow or not (is_cut or answer.status in _PASSING):
            break
        asked_s = int(answer.retry_after) if answer.retry_after.isdecimal() else 0
        if wait_s is None or asked_s > _LONGEST_WAIT_S:
            what = "cut its answer short" if is_cut else f"{_PASSING[answer.status]} (HTTP {answer.status})"
            said = f": {reply['error']}" if isinstance(reply, dict) and "error" in reply else ""
            raise Error(f"the server {what}{said}; try again later, or ask for a shorter range")
        time.sleep(max(wait_s, asked_s))
    if not isinstance(reply, dict) or (answer.status != 200 and reply.get("status") != "error"):
        advice = "send credentials with headers= (--header)" if answer.status in (401, 403) else "check the address"
        raise Error(f"answered HTTP {answer.status} without a Prometheus reply; {advice}")
    return reply


def _within(timeout_s: float, url: str, headers: Mapping[str, str]) -> _Answer:
    """A socket's timeout begins again with each byte, so the request has a thread that can be left behind."""
    outcome: Future[_Answer] = Future()

    def work() -> None:
        try:
            outcome.set_result(_ask(url, headers, timeout_s))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=work, daemon=True).start()
    try:
        return outcome.result(timeout_s)
    except (Late, TimeoutError):
        raise Error(f"no whole answer within the timeout of {timeout_s:g} s; ask for a shorter range") from None
    except (OSError, HTTPException) as error:
        raise Error(f"no answer: {getattr(error, 'reason', error)}") from None


def _ask(url: str, headers: Mapping[str, str], timeout_s: float) -> _Answer:
    deadline, request, body = time.monotonic() + timeout_s, Request(url), bytearray()
    for name, value in headers.items():
        request.add_unredirected_header(name, value)
    try:
        response = build_opener(_Redirects).open(request, timeout=timeout_s)
    except HTTPError as refusal:
        response = refusal  # Prometheus explains itself in the body
    except ConnectionResetError:
        return _Answer(200, b"", is_cut=True)
    with response:
        try:
            while chunk := response.read1(2**20):
                body += chunk
                if len(body) > MAX_BYTES:
                    raise Error(f"the answer is larger than {MAX_BYTES // 2**20} MiB; wrap the query in sum()")
                if time.monotonic() > deadline:
                    raise TimeoutError
        except (IncompleteRead, ConnectionResetError):
            return _Answer(response.status, bytes(body), is_cut=True)
        return _Answer(response.status, bytes(body), response.headers.get("Retry-After", "")[:9])
