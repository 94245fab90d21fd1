"""Exports that are easy to misread. Each kind has a file, and at least one other input."""

import gzip
import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from trimtab import read_trace
from trimtab._cli import main
from trimtab._durations import to_ms

FILES = Path(__file__).parent / "files"
T = 1_741_078_800

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def path_of(tmp_path):
    def path_of(source):
        if isinstance(source, str) and "\n" not in source:
            return FILES / source
        content = source if isinstance(source, str | bytes) else json.dumps(source)
        (tmp_path / "export").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "export"

    return path_of


def minutes(name, *values, sep=","):
    return f'time{sep}"{name}"\n' + "".join(f"{T + 60 * at}{sep}{value}\n" for at, value in enumerate(values))


def timed(head, *times, value=600):
    return head + "\n" + "".join(f'"{time}",{value}\n' for time in times)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def locust(*rows):
    return "Timestamp,Name,Total Request Count\n" + "".join(f"{T + at},Aggregated,{total}\n" for at, total in rows)


def series(values, start=0, **labels):
    return {"metric": labels, "values": [[T + 60 * (start + at), str(value)] for at, value in enumerate(values)]}


EVENT, RATE, ALL = {"kind": "event"}, {"kind": "rate"}, {"column": "*"}
REQUEST = '::1 - ann lee [04/Mar/2025:10:00:0{} +0100] "GET /a,b\\" HTTP/1.0" 200 {}\n'
JMETER = f"timeStamp,elapsed,label,success\n{T}900,12,a,true\n{T}900,12,a,true\n{T + 2}100,7,b,false\n"
DATADOG_2 = {"series": [{"group_tags": []}], "times": [1000 * (T + 60 * at) for at in range(5)], "values": [[12] * 5]}
K6 = [
    {"type": "Point", "metric": name, "data": {"time": "2025-03-04T09:00:00Z", "value": 1}}
    for name in ("vus", "http_reqs")
]

TOTALS = [
    ("request-rows.csv", EVENT, 40),
    ("access-log.log", EVENT, 40),
    ("access-log.log", {}, 40),
    ("json-lines.json", EVENT, 40),
    (JMETER, EVENT, 3),
    (JMETER.partition("\n")[2], EVENT, 3),
    (JMETER, {**EVENT, "column": "elapsed"}, 31),
    ("at\n2025-03-04 09:00:01\n2025-03-04 09:00:01\n2025-03-04 08:59:00\n", EVENT, 3),
    (gzip.compress((REQUEST.format(1, 5) + REQUEST.format(0, "-")).encode() + b"\xff cut"), {"column": "bytes"}, 5),
    (lines(*K6, *K6), EVENT, 2),
    (lines(*[{"ts": T + 0.5, "ip": "10.0.0.1", "usage": {"tokens": 7}}] * 3), {**EVENT, "column": "tokens"}, 21),
    (lines({"@timestamp": "2025-03-04T09:00:00Z"}, {"@timestamp": "2025-03-04T09:00:09Z"}) + '{"@ti', EVENT, 2),
    (REQUEST.format(1, 5).replace("\n", "\r") * 3 + "\n", {}, 3),
    (locust((0, 0), (1, 5), (1, 9)).upper(), {}, 9),
    ("locust-same-second_stats_history.csv", {}, 120),
    (locust((0, 0), (0, 5), (1, 10), (2, 20), (3, 30), (1, 40), (2, 50), (3, 60), (3, 70)), {}, 70),
    ("datadog.json", RATE, 3600),
    ({"data": {"type": "timeseries_response", "attributes": DATADOG_2}}, RATE, 3600),
    ("prometheus-result-only.json", {**RATE, **ALL}, 600),
    ({"result": [series([1, 2])]}, RATE, 180),
    (lines(series([1, 2], pod="a"), series([3], pod="b")), {**RATE, **ALL}, 360),
    ("mixed-spacing.csv", ALL, 4800),
    ("t,a rps,b rps\n" + "".join(f"{10 * at},1,{'' if at % 3 else 2}\n" for at in range(12)), ALL, 360),
    ("repeated-hour.csv", {"zone": "America/New_York"}, 75 * 3600),
    (
        timed("time,rps", *(f"2024-10-27T0{hour}:00:00Z" for hour in "01223"), value=1),
        {"zone": "Europe/Oslo"},
        5 * 3600,
    ),
]


@pytest.mark.parametrize(("source", "options", "total"), TOTALS, ids=range(len(TOTALS)))
def test_all_the_work_is_read(path_of, source, options, total):
    assert read_trace(path_of(source), **options).total == pytest.approx(total)


SUMMED = 9e6 + 600 * np.arange(12)
# The source, the options, the first bin's rate and width, and the option that is asked for without them.
RATES = [
    ("js-dates.csv", RATE, 100, "1m", "--kind"),
    (
        timed("time,requests", *(f"Thu Mar 14 2024 12:0{n}:00 GMT+0100 (Mitteleuropäische Zeit)" for n in "01")),
        {},
        10,
        "1m",
        None,
    ),
    ("kibana.csv", {}, 100, "1m", None),
    (timed("time,requests", "March 14, 2024 at 9:00\u202fPM", "March 14, 2024 at 9:01\u202fPM"), {}, 10, "1m", None),
    (timed("time,requests", "2024-03-14 11:58:00,250", "2024-03-14 11:59:00,250"), {}, 10, "1m", None),
    ("minute-epoch.csv", {}, 10, "1m", None),
    (timed("hour,requests", T * 1000, (T + 3600) * 1000, value=36_000), {}, 10, "1h", None),
    ("yyyymmdd.csv", {}, 10, "24h", None),
    (timed("hour,requests", 2024022923, 2024030100, value=36_000), {}, 10, "1h", None),
    ("counter-requests.csv", {"kind": "counter"}, 10, "1m", "--kind"),
    (minutes("requests", *range(0, 12_000, 600)), {"kind": "counter"}, 10, "1m", "--kind"),
    (minutes("request_rate", *SUMMED), {"kind": "counter"}, 10, "1m", "--kind"),
    ("counter-rate-word.csv", {}, 10, "1m", None),
    (minutes("exchange_rate_lookups_total", 0, 600, 1200), {}, 10, "1m", None),
    ("times60.csv", {}, 10, "1m", None),
    (minutes("3600 * sum(rate(hits_total[$__rate_interval]))", 36_000, 36_000), {}, 10, "1m", None),
    (minutes("sum(increase(hits_total[5m]))", 3000, 3000), {}, 10, "1m", None),
    (minutes("sum(rate(hits_total[5m])) * 7", 70, 70), RATE, 70, "1m", "--kind"),
    (minutes("requests per 5 min", 3000, 3000), {}, 10, "1m", None),
    (minutes("req/m", 600, 600), {}, 10, "1m", None),
    ("path-m.csv", RATE, 600, "1m", "--kind"),
    (minutes("shop.example/h", 600, 600), RATE, 600, "1m", "--kind"),
    (minutes("/api/rate/min", 600, 600), {"kind": "count"}, 10, "1m", "--kind"),
    ("kilo-header.csv", {}, 1200, "1m", None),
    (minutes("requests (millions)", 1.2, 2.4), {}, 20_000, "1m", None),
    (minutes("kRPS", 1.5, 2), {}, 1500, "1m", None),
    ("de-thousands.tsv", {"decimal": ","}, 980 / 60, "1m", "--decimal"),
    (minutes("rps", "1.200", 980), {"decimal": ","}, 1200, "1m", "--decimal"),
    (minutes("rps", "1.205", "1.351", sep="|"), {"decimal": ","}, 1205, "1m", "--decimal"),
    ("mmss.csv", {"bin": "15s"}, 100, "15s", "--bin"),
    ("mmss.csv", {"bin": "15m"}, 100, "15m", "--bin"),
    (timed("time,rps", "59:30", "59:45", "1:00:00"), {}, 600, "15s", None),
    (timed("time (mm:ss),rps", "00:00", "00:10"), {}, 600, "10s", None),
]


@pytest.mark.parametrize(("source", "options", "rate", "width", "asked"), RATES, ids=range(len(RATES)))
def test_the_rate_is_right_or_asked_about(path_of, source, options, rate, width, asked):
    trace = read_trace(path_of(source), **options)
    assert (trace.rate[0], trace.bin_ms) == (pytest.approx(rate), to_ms(width, ""))
    if asked:
        with pytest.raises(ValueError, match=asked):
            read_trace(path_of(source))


@pytest.mark.parametrize(
    "source",
    ["counter-sum-restart.csv", minutes("hits_total", *(SUMMED - 3e6 * (np.arange(12) == 5)))],
    ids=["restart", "missed scrape"],
)
def test_one_pod_under_a_summed_counter_is_no_demand(path_of, source):
    with pytest.warns(UserWarning, match="too little for a restart of the whole"):
        assert set(read_trace(path_of(source)).rate.round(6)) == {10}


@pytest.mark.parametrize(
    "source", ["kB.csv", minutes("memory kBytes", 2e6, 2e6), minutes("Memory [MBytes]", 2000, 2000)], ids=range(3)
)
def test_memory_in_decimal_units(path_of, source, capsys):
    assert main(["rightsize", str(path_of(source))]) == 0
    assert "2296Mi" in capsys.readouterr().out


def test_requests_fall_into_their_own_seconds(path_of):
    trace = read_trace(path_of(JMETER))
    assert (trace.rate.tolist(), trace.bin_ms, trace.start_ms) == ([2, 0, 1], 1000, T * 1000)
    assert read_trace(path_of(JMETER), bin="2s").rate.tolist() == [1, 0.5]
    assert read_trace(path_of(REQUEST.format(0, 1) * 2)).start_ms == T * 1000


REFUSED = [
    ("request-rows.csv", {}, "--kind. to 'event'"),
    ("access-log.log", {"kind": "counter"}, "a row for each request"),
    ("repeated-hour.csv", {"zone": "Asia/Tokyo"}, "keep one row for each time; if each row"),
    (REQUEST.format(1, 5) * 9 + "oops\n" * 3, {}, "line 10: this line and 2 more"),
    (b"PK\x03\x04..[Content_Types].xml", {}, "Excel"),
    ('<?xml version="1.0"?>\n<testResults>', {}, "JMeter's XML"),
    ("# HELP up Whether\nup 1\n", {}, "Prometheus' text format"),
    ([{"target": "a", "datapoints": [[1, T]]}], {}, "Graphite"),
    ({"aggregations": {}}, {}, "Elasticsearch"),
    ({"status": "error", "res_type": "time_series", "error": "bad scope"}, {}, "Datadog.*bad scope"),
    ([{**series([1]), "histograms": [[T + 60, {}]]}], {}, "mixes.*histogram_count"),
]


@pytest.mark.parametrize(("source", "options", "message"), REFUSED, ids=range(len(REFUSED)))
def test_refusals_name_the_format_or_the_option(path_of, source, options, message):
    with pytest.raises(ValueError, match=message):
        read_trace(path_of(source), **options)


def test_a_partial_answer_is_noted(path_of):
    reply = {"status": "success", "isPartial": True, "infos": ["no counter"], "data": {"result": [series([1, 2])]}}
    assert re.search("no counter.*partial", " ".join(read_trace(path_of(reply), **RATE).notes))


def test_pods_that_come_and_go_cost_their_points_and_one_note(path_of):
    pods = [
        series([0, 60, 120, 180] if pod % 9 else [0] * 4, 3 * pod, __name__="n_total", pod=pod) for pod in range(1000)
    ]
    path = path_of(pods)
    tracemalloc.start()
    trace = read_trace(path, **ALL)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (trace.total, len(trace.notes)) == (pytest.approx(888 * 180), 2)
    # Side by side, these series would take 24 MB as bare doubles.
    assert peak < 16e6
