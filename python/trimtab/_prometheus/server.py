"""Range queries, and `trimtab.read_prometheus`."""

import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import pandas as pd

from .._durations import to_ms
from .._promql import demand_unit
from .._traces.options import GAPS, KINDS, check_bins, check_choice, option, positive_ms
from .._traces.read import to_trace
from .._traces.replies import Points, prometheus_notes, prometheus_series, stacked_table
from .._traces.samples import Samples, find_samples
from .._traces.times import instant_ms
from .._traces.trace import Trace, show_time
from ..errors import Error, about
from .fetch import fetch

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
    server = Server(url, start=start, end=end, step=step, zone=zone, headers=headers, timeout=timeout, aligned=False)
    samples = server.samples(query)
    with about(server.name):
        return to_trace(samples, query, column=column, kind=kind, gaps=gaps)


class Server:
    """A server and a range of time. `now` is fixed once, at a whole step if `aligned`, for all series alike."""

    def __init__(
        self,
        url: str,
        *,
        start: object,
        end: object,
        step: object,
        headers: Mapping[str, str] | None,
        zone: str | None = None,
        timeout: object = "1m",
        aligned: bool = True,
    ) -> None:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise Error("expected an address that starts with http:// or https://", "url")
        if address.username is not None:
            raise Error("put credentials in an Authorization header with headers= (--header), not in the URL", "url")
        path = address.path.rstrip("/").removesuffix("/query_range").removesuffix("/api/v1")
        self.url, self.name = url, f"{address.scheme}://{address.netloc}{path}"
        self._headers, self._parameters = headers or {}, dict(parse_qsl(address.query))
        self.step_ms, self._timeout_s = positive_ms(step, "step"), positive_ms(timeout, "timeout") / 1000

        unit_ms = self.step_ms if aligned else 1000
        now_ms = int(time.time() * 1000) // unit_ms * unit_ms
        first, last = self._range = _moment(start, "start", now_ms, zone), _moment(end, "end", now_ms, zone)
        if first >= last:
            raise Error(f"{show_time(first, True)} is not before the end, {show_time(last, True)}", "start")
        check_bins(last - first, self.step_ms, f"widen the {option('step')}")

    def samples(self, query: str) -> Samples:
        """A range query's series, as the server gave them."""
        (first, last), step_ms = self._range, self.step_ms
        series: dict[str, Points] = {}
        notes: list[str] = []
        with about(self.name):
            for since in range(first, last + 1, _POINTS_PER_REQUEST * step_ms):
                until = min(since + (_POINTS_PER_REQUEST - 1) * step_ms, last)
                fields = {"query": query, "start": since / 1000, "end": until / 1000, "step": step_ms / 1000}
                target = f"{self.name}/api/v1/query_range?{urlencode(self._parameters | fields)}"
                reply = fetch(target, self._headers, self._timeout_s)
                try:
                    for name, points in prometheus_series(reply):
                        series.setdefault(name, []).extend(points)
                    notes += prometheus_notes(reply)
                except (KeyError, TypeError, AttributeError):
                    raise Error("the answer is not a Prometheus query_range reply", code="server") from None
            table = stacked_table(list(series.items()), notes, (first / 1000, (last - (last - first) % step_ms) / 1000))
            table.bin_ms, table.query = step_ms, query
            return find_samples(table, time=None, dayfirst=None, zone=None, decimal=".")

    def series(self, name: str, query: str) -> pd.Series:
        with about(f"{name}: {query}"):
            unit = demand_unit(query, None) if name in ("rate", "slow") else None
            samples = self.samples(query)
            if len(samples.series) != 1:
                raise Error(f"the result has {len(samples.series)} series; add them up, as with sum()")
            return samples.read(next(iter(samples.series)))[0] / (unit or 1)

    def columns(self, queries: Mapping[str, str]) -> dict[str, pd.Series]:
        return {name: self.series(name, query) for name, query in queries.items()}

    def sources(self, queries: Mapping[str, str]) -> dict[str, Any]:
        """As the daemon takes them."""
        return {name: {"prometheus": {"url": self.url, "query": query}} for name, query in queries.items()}


def _moment(value: object, field: str, now_ms: int, zone: str | None) -> int:
    if isinstance(value, str) and (value == "now" or value.startswith("now-")):
        return now_ms - to_ms(value[4:] or 0, field)
    return instant_ms(value, field, zone)
