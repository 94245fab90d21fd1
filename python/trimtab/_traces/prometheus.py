"""Fetches a trace from a live Prometheus server."""

import time
from collections.abc import Mapping, Sequence
from urllib.parse import parse_qsl, urlencode, urlsplit

from .._durations import to_ms
from .._promql import demand_unit
from ..errors import Error, about
from .fetch import fetch
from .options import GAPS, KINDS, check_bins, check_choice, option, positive_ms
from .read import to_trace
from .replies import Points, prometheus_notes, prometheus_series, stacked_table
from .samples import Samples, find_samples
from .times import instant_ms
from .trace import Trace, show_time

_POINTS_PER_REQUEST = 10_000  # the server refuses more than 11,000


def read_prometheus(
    url: str,
    query: str,
    *,
    start: object,
    end: object = "now",
    step: object = "1m",
    column: str | Sequence[str] | None = None,
    kind: str | None = None,
    gaps: str | None = None,
    zone: str | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: object = "1m",
) -> Trace:
    """Runs a range query, in as many requests as the server's limit on points needs.

    `start` and `end` are dates, Unix times, `now` or `now-7d`. `headers` go with each request, for example to
    authorize it, and `timeout` applies to each. The other options are those of `read_trace`.
    """
    check_choice("kind", kind, [each for each in KINDS if each != "event"])
    check_choice("gaps", gaps, GAPS)
    demand_unit(query, kind)  # refuses what is not demand, before any is fetched
    samples = query_series(url, query, start=start, end=end, step=step, zone=zone, headers=headers, timeout=timeout)
    with about(_server(url)):
        return to_trace(samples, query, column=column, kind=kind, gaps=gaps)


def _server(url: str) -> str:
    address = urlsplit(url)
    path = address.path.rstrip("/").removesuffix("/query_range").removesuffix("/api/v1")
    return f"{address.scheme}://{address.netloc}{path}"


def query_series(
    url: str,
    query: str,
    *,
    start: object,
    end: object = "now",
    step: object = "1m",
    zone: str | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: object = "1m",
) -> Samples:
    """A range query's series, as the server gave them."""
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise Error("expected an address that starts with http:// or https://", "url")
    if address.username is not None:
        raise Error("put credentials in an Authorization header with headers= (--header), not in the address", "url")
    step_ms, timeout_s = positive_ms(step, "step"), positive_ms(timeout, "timeout") / 1000
    now_ms = int(time.time()) * 1000
    first, last = _moment(start, "start", now_ms, zone), _moment(end, "end", now_ms, zone)
    if first >= last:
        raise Error(f"{show_time(first, True)} is not before the end, {show_time(last, True)}", "start")
    check_bins(last - first, step_ms, f"widen the {option('step')}")

    server = _server(url)
    series: dict[str, Points] = {}
    notes: list[str] = []
    with about(server):
        for since in range(first, last + 1, _POINTS_PER_REQUEST * step_ms):
            until = min(since + (_POINTS_PER_REQUEST - 1) * step_ms, last)
            fields = {"query": query, "start": since / 1000, "end": until / 1000, "step": step_ms / 1000}
            target = f"{server}/api/v1/query_range?{urlencode(dict(parse_qsl(address.query)) | fields)}"
            reply = fetch(target, headers or {}, timeout_s)
            try:
                for name, points in prometheus_series(reply):
                    series.setdefault(name, []).extend(points)
                notes += prometheus_notes(reply)
            except (KeyError, TypeError, AttributeError):
                raise Error("the answer is not a Prometheus query_range reply", code="server") from None
        table = stacked_table(list(series.items()), notes, (first / 1000, (last - (last - first) % step_ms) / 1000))
        table.bin_ms, table.query = step_ms, query
        return find_samples(table, time=None, dayfirst=None, zone=None, decimal=".")


def _moment(value: object, field: str, now_ms: int, zone: str | None) -> int:
    if isinstance(value, str) and (value == "now" or value.startswith("now-")):
        return now_ms - to_ms(value[4:] or 0, field)
    return instant_ms(value, field, zone)
