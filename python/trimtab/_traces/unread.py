"""Formats that are not read, so that each can be refused by name."""

import re
from collections.abc import Mapping
from typing import Any

from ..errors import Error

_AS_CSV = "export the series as CSV"
_UNPACK = "unpack it, or pack it with gzip"
_BY_START = (
    (
        rb"PK\x03\x04.{0,4000}(xl/|Content_Types|opendocument)",
        "a spreadsheet workbook (Excel or ODS)",
        "save it as CSV",
    ),
    (rb"\xd0\xcf\x11\xe0", "an Excel workbook", "save it as CSV"),
    (rb"PK\x03\x04", "a ZIP archive", _UNPACK),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd", "a bzip2, xz or Zstandard archive", _UNPACK),
    (rb".{257}ustar", "a tar archive", "unpack it"),
    (rb"ARROW1", "an Arrow or Feather file", "save it as Parquet"),
    (rb"SQLite format", "an SQLite database", _AS_CSV),
    (rb"\x93NUMPY", "a NumPy file", "load it, and pass the array"),
    (rb"%PDF|\x89PNG|\xff\xd8\xff", "a PDF or a picture", _AS_CSV),
    (rb"(?i:\s*<(!doctype )?html)", "an HTML page", _AS_CSV),
    (rb"\s*<.{0,200}testResults", "JMeter's XML", "save the results as CSV"),
    (rb"\s*<[?\w]", "XML", _AS_CSV),
    (rb"# (HELP|TYPE) \w", "one scrape in Prometheus' text format", "ask /api/v1/query_range for its history"),
    (rb"#(Software|Version):.*#Fields:", "a W3C log (IIS or CloudFront)", "give its times as CSV, with --kind event"),
    (rb"(https?|h2|wss?) \d{4}-\S+ app/", "an AWS load balancer's log", "give its times as CSV, with --kind event"),
    (rb"(RUN|ASSERTION)\t", "Gatling's simulation log", "give its requests' times as CSV, with --kind event"),
    (rb"[\w.]+(,\w+=[^\s,]+)+ \w+=\S+ \d{10}", "InfluxDB's line protocol", _AS_CSV),
)
# Each is a path of keys, in which a list stands for its first item.
_BY_KEYS = {
    "log.entries": "a browser's HAR file",
    "panels": "a Grafana dashboard without its data",
    "dashboard": "a Grafana dashboard without its data",
    "results.A.frames": "Grafana's data frames",
    "schema.fields": "Grafana's data frames",
    "datapoints": "Graphite's JSON",
    "aggregations": "an Elasticsearch reply",
    "hits.hits": "an Elasticsearch reply",
    "results.series": "an InfluxDB reply",
    "value.timeseries": "an Azure Monitor reply",
    "timeSeries": "a Google Cloud Monitoring reply",
    "data.actor": "a New Relic reply",
    "root_group": "the summary of a k6 run",
    "intermediate": "an Artillery report",
}


def refuse_unread_file(data: bytes) -> None:
    head = data[:8192].removeprefix(b"\xef\xbb\xbf")
    for pattern, name, advice in _BY_START:
        if re.match(pattern, head, re.DOTALL):
            raise Error(f"this is {name}, which is not read; {advice}", code="unsupported")


def refuse_unread_json(document: Any) -> None:
    for path, name in _BY_KEYS.items():
        found = document
        for key in path.split("."):
            found = found[0] if isinstance(found, list) and found else found
            found = found.get(key) if isinstance(found, Mapping) else None
        if isinstance(found, list | Mapping):
            raise Error(f"this is {name}, which is not read; {_AS_CSV}", code="unsupported")
