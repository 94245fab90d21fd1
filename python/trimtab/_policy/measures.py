"""What a metric measures, as far as its name or its query says."""

import re
from functools import lru_cache

from .._promql import describe

# The first pattern that a name or a query matches says what it measures.
_BY_NAME = (
    ("rate", r"(seconds|duration|latency) count"),
    ("memory", r"memory|\bmem\b|heap"),
    ("other", r"network|bytes|disk|storage|latency|duration|response time|error|temperature"),
    ("wait", r"\bage\b|oldest|wait time|queue time|delay"),
    ("utilization", r"cpu|gpu|util|busy|\bload\b|duty|saturation|cache usage"),
    # A percentile of anything but utilization is most likely a latency.
    ("other", r"\bp[59]\d\b"),
    ("rate", r"per sec|\brate\b|\b[rqt]ps\b|throughput|arrival"),
    ("concurrency", r"concurren|in ?flight|in progress|\bactive\b|connection|running|session"),
    ("backlog", r"queue|backlog|depth|\blag\b|pending|message|\bjobs?\b|length|waiting|\btasks?\b"),
    ("rate", r"request|\breqs?\b|traffic|packet|\bhits\b|invocation|demand"),
)
MEASURES = {"served", *(measure for measure, _ in _BY_NAME)}


def by_query(query: str) -> str | None:
    meaning = describe(query)
    if meaning is None or not meaning.names:
        return by_name(query)
    first, named = meaning.names[0], by_name(" ".join(meaning.names))
    if meaning.form == "latency":
        return "other"
    if meaning.form == "ratio":
        return named if named in ("utilization", "memory", None) else "other"
    if meaning.form in ("rate", "increase"):
        # By Little's law, the seconds that requests spend in each second are the requests in flight.
        if first.endswith("_seconds_sum"):
            return "concurrency"
        return named if named in ("utilization", "memory", "other") else "rate"
    return named


def words(name: str) -> str:
    """A name or a query, without its labels, as lower-case words."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\{[^{}]*\}", " ", name)
    return re.sub(r"[^a-z0-9]+", " ", parted.lower())


@lru_cache(1024)
def by_name(name: str) -> str | None:
    return next((measure for measure, pattern in _BY_NAME if re.search(pattern, words(name))), None)
