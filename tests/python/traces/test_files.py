"""Files as tools and people save them give the trace of the clean file, or a message that says what to do."""

import gzip
import json
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from trimtab import Error, Trace, read_trace

START = datetime(2024, 3, 14, 10, tzinfo=timezone.utc)
START_MS = 1_710_410_400_000
TIMES = [START + timedelta(minutes=minute) for minute in range(4)]
COUNTS = [60, 1230.5, 0, 600]
CLEAN = Trace(np.array(COUNTS) / 60, 60_000, start_ms=START_MS)


def csv(row="{t:%FT%TZ},{n}", head="timestamp,requests", tail="", order=1):
    rows = [
        row.format(t=t, n=n, s=int(t.timestamp()), comma=str(n).replace(".", ","), day=t.timestamp() / 86_400 + 25_569)
        for t, n in zip(TIMES, COUNTS, strict=True)
    ]
    return "\n".join([head, *rows[::order], tail])


def minutes(name, values):
    return f"time,{name}\n" + "".join(f"{START_MS + 60_000 * at},{value}\n" for at, value in enumerate(values))


@pytest.fixture
def read(tmp_path):
    def read(content, file="t.csv", **options):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trace(tmp_path / file, **options)

    return read


SAME = {
    "clean": csv(),
    "gzip": gzip.compress(csv().encode()),
    "bom and sep line": csv('"{t:%F %T}";{n}', '\ufeffsep=;\n"Time";"requests"'),
    "decimal comma": csv("{t:%d.%m.%Y %H:%M};{comma}", "Zeit;requests"),
    "quoted decimal comma": csv('{t:%FT%TZ},"{comma}"'),
    "thousands": csv('{t:%FT%TZ},"{n:,}"'),
    "tabs": csv("{s}\t{n}", "time\trequests"),
    "doubled carriage returns": csv().replace("\n", "\r\r\n"),
    "title and empty rows": csv(head="Traffic, March\nExported,2024-03-15\n,\n\ntimestamp,requests", tail=",\n \n"),
    "comments": csv(head="# from the proxy\ntimestamp,requests", tail="# end"),
    "units row": csv(head="timestamp,requests\nUTC,count"),
    "totals": csv(tail="Total,1890.5"),
    "newest first": csv(order=-1),
    "two overlapping exports": csv() + csv(),
    "epoch milliseconds": csv("{s}000,{n}"),
    "epoch nanoseconds": csv("{s}000000000,{n}"),
    "compact": csv("{t:%Y%m%d%H%M%S},{n}"),
    "offset": csv("{t:%F}T15:{t:%M}:00+05:00,{n}"),
    "utc suffix": csv("{t:%F %T} UTC,{n}"),
    "month first": csv("{t:%m/%d/%y %I:%M %p},{n}"),
    "day first": csv("{t:%d/%m/%Y %H:%M},{n}"),
    "month name": csv("{t:%d %b %Y %H:%M},{n}"),
    "mail": csv('"{t:%a, %d %b %Y} 06:{t:%M}:00 -0400",{n}'),
    "date command": csv("{t:%a %b %d %T} UTC {t:%Y},{n}"),
    "short offset": csv("{t:%d-%b-%y} 3:{t:%M} p.m. GMT+5,{n}"),
    "java": csv("{t:%F}T11:{t:%M}:00.000000000+01:00[Europe/Berlin],{n}"),
    "iso basic": csv("{t:%Y%m%dT%H%M%SZ},{n}"),
    "time first": csv("{t:%Hh%M %d/%m/%Y},{n}"),
    "spaces before quotes": csv('{t:%FT%TZ}, "{n:,}"'),
    "typographers' spaces": csv("{t:%FT%TZ};{n:_}", "time;requests").replace("_", "\u202f"),
    "spreadsheet days": csv("{day:.6f},{n}"),
    "date beside time": csv("{t:%F},{t:%T},{n}", "Date,Time,requests"),
    "date beside time, and totals": csv("{t:%F},{t:%T},{n}", "Date,Time,requests", "Total,,1890.5"),
    "other columns": csv("web,{n},7,{t:%FT%TZ},", "service, Requests ,errors,when,"),
}


@pytest.mark.parametrize("form", SAME)
def test_same_as_the_clean_file(read, form):
    assert read(SAME[form]) == CLEAN


def test_a_clean_file_needs_no_notes_and_keeps_its_total(read):
    trace = read(csv(), "shop.csv")
    assert (trace.name, trace.notes, trace.generated) == ("shop", (), False)
    assert trace.total == pytest.approx(sum(COUNTS))


def test_parquet(read):
    assert read(pd.DataFrame({"at": TIMES, "requests": COUNTS}).to_parquet(), "t.parquet") == CLEAN


def test_no_header(read):
    assert read(csv(head=""), kind="count") == CLEAN


@pytest.mark.parametrize(
    ("content", "message", "options", "rate"),
    [
        (minutes("a,b", ["1,2", "3,4"]).replace("a,b", "a/s,b/s"), "--column.*'a/s', 'b/s'", {"column": "b"}, [2, 4]),
        (minutes("load", [60, 120]), "--kind", {"kind": "count"}, [1, 2]),
        (minutes("load", [60, 120]), "--kind", {"kind": "rate"}, [60, 120]),
        (minutes("count", [0, 60, 180, 240]), "keeps rising.*--kind", {"kind": "counter"}, [1, 2, 1]),
        ("t;rps\n0;1,500\n1;2,250\n", "line 2.*--decimal", {"decimal": ","}, [1.5, 2.25]),
        ("t;rps\n0;1.500\n1;250\n", "line 2.*--decimal", {"decimal": ","}, [1500, 250]),
        ("rps\n1\n2\n", "--bin", {"bin": "5s"}, [1, 2]),
        ("time,date,rps\n0,5,1\n1,6,2\n", "--time", {"time": "time", "column": "rps"}, [1, 2]),
        (
            minutes("rps", [4, "", "null", 1]),
            "gap of 2m from 2024-03-14T10:01:00Z.*--gaps",
            {"gaps": "zero"},
            [4, 0, 0, 1],
        ),
        (minutes("rps", [4, "", "N/A", 1]), "--gaps", {"gaps": "hold"}, [4, 4, 4, 1]),
        ("t,rps\n0,5\n1,4\n4,1\n", "--gaps", {"gaps": "interpolate"}, [5, 4, 3, 2, 1]),
        ("Series;Time;Value\na;0;1\na;1;2\nb;0;3\nb;1;4\n", "--column.*'a', 'b'", {"column": "*"}, [4, 6]),
    ],
)
def test_the_option_that_a_message_names_settles_it(read, content, message, options, rate):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **options).rate.tolist() == pytest.approx(rate)


def test_day_or_month_first(read):
    content = "time,rps\n01/02/2024 00:00,1\n01/02/2024 00:01,2\n"
    with pytest.raises(ValueError, match=r"line 2.*--dayfirst"):
        read(content)
    assert read(content, dayfirst=True).to_pandas().index[0].month == 2
    assert read(content, dayfirst=False).to_pandas().index[0].month == 1
    with pytest.raises(ValueError, match="not a time"):
        read(SAME["day first"], dayfirst=False)


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_repeats_in_autumn(read, order):
    rows = [f"2024-10-27 {hour}:00,{rate}" for rate, hour in enumerate(["01", "02", "02", "03", "04"])]
    content = "\n".join(["time,rps", *rows[::order]])
    with pytest.raises(ValueError, match="--zone"):
        read(content)
    assert read(content, zone="Europe/Berlin") == Trace(np.arange(5), 3_600_000, start_ms=1_729_983_600_000)


def test_times_of_day_pass_midnight(read):
    assert read("time,rps\n23:59,1\n00:00,2\n00:01,3\n") == Trace([1, 2, 3], 60_000)


@pytest.mark.parametrize(
    ("name", "values", "rate"),
    [
        ("web", ["900 req/s", "1.2K req/s", "0 req/s"], [900, 1200, 0]),
        ("requests per minute", [60, 120], [1, 2]),
        ("sum(rate(hits_total[5m]))", [1, 2, 3], [1, 2, 3]),
        ("http_requests_total", [0, 60, 180], [1, 2]),
        ("requests", [60, 120, 180], [1, 2, 3]),
    ],
)
def test_names_and_units_tell_the_kind(read, name, values, rate):
    assert read(minutes(name, values)).rate.tolist() == pytest.approx(rate)


def test_a_counter_restarts_and_keeps_its_total_over_gaps(read):
    with pytest.warns(UserWarning, match="restarts|gap"):
        trace = read(minutes("n", [0, 60, "", 300, 60]), kind="counter")
    assert trace.rate.tolist() == [1, 2, 2, 1]


def test_a_short_gap_is_filled_and_reported(read):
    content = minutes("rps", [2] * 10 + [""] + [4] * 10)
    with pytest.warns(UserWarning, match="gap of 1m from 2024-03-14T10:10:00Z: interpolated"):
        trace = read(content)
    assert trace.rate[10] == 3
    assert any("gap" in note for note in trace.notes)
    with pytest.raises(ValueError, match="gap"):
        read(content, gaps="error")


def test_jitter_and_resampling_keep_the_total(read):
    rng = np.random.default_rng(1)
    counts = rng.integers(0, 100, 500)
    rows = [f"{START_MS + 15_000 * at + rng.integers(900)},{count}" for at, count in enumerate(counts)]
    for width, bins in ((None, 500), ("1m", 125), ("70s", 108)):
        trace = read("\n".join(["time,requests", *rows]), bin=width)
        assert (len(trace), trace.total) == (bins, pytest.approx(counts.sum()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("time,requests\n", "no rows"),
        ("time,requests", "no rows"),
        (csv().encode("utf-16"), "UTF-8"),
        (gzip.compress(csv().encode())[:-9], "cannot be read"),
        (b"PAR1 cut short", r"t\.csv: "),
        (csv(tail="2024-03-14T10:04:00Z,many"), "line 6: 'many' in column 'requests' is not a number"),
        (csv(tail="2024-03-14T10:04:00Z,-1"), "line 6.*negative"),
        (csv(tail="2024-03-14T10:04:00Z,5 errors"), "line 6.*unit"),
        (csv(tail="2024-03-14T10:04:00Z,1,5"), "line 6: more cells"),
        (
            csv("{t:%FT%TZ},{n},web", "time,requests,pod").replace("60,web", '60,"web'),
            "line 2: a quote is never closed",
        ),
        (csv(tail="\n\n2024-02-30T10:04:00Z,1"), "line 8: '2024-02-30T10:04:00Z'.*not a time"),
        (csv("{t:%F %T} Europe/Berlin,{n}"), "line 2.*not a time"),
        (csv("{t:%F},{t:%T},{n}", "Date,Time,requests", "2024-03-14,,1"), "line 6: an empty cell"),
        (csv(tail="2024-03-14T10:04:00Z,\xe9").encode("latin-1"), "UTF-8"),
        (csv(tail="\n" * 300 + "2024-03-14T10:04:00Z,\xe9").encode("latin-1"), "UTF-8"),
        (csv(tail="soon,1"), "line 6: 'soon'.*not a time"),
        (csv(tail="soon,many\n2024-03-14T10:04:00Z,1"), "line 6"),
        (csv(tail=",1"), "line 6: an empty cell"),
        (csv(tail="2024-03-14T10:03:00Z,1"), "line 6: a second value"),
        (csv(tail="1970-01-01T00:00:00Z,1"), "limit of 10,000,000.*1970-01-01.*stray"),
        (csv("{t:%F %T} CET,{n}"), "--zone"),
        ('{"a": 1}', "expected a Prometheus"),
        ('{"status": "error", "error": "parse error"}', "parse error"),
        ('{"status": "success", "data": {"resultType": "vector"}}', "query_range"),
        ('{"status": "success", "data": {"resultType": "matrix", "result": []}}', "no data"),
        ('{"result": [{"values": [[1, "1"], [1, "2"]]}]}', "point 2: a second value"),
        ('{"result": [{"values": [[1]]}]}', "a time and a value"),
        ('{"Datapoints": [{"Sum": 1}]}', "Timestamp"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_refusal_has_its_line(read):
    with pytest.raises(Error) as refusal:
        read(csv(tail="2024-03-14T10:04:00Z,many"))
    assert (refusal.value.line, refusal.value.code) == (6, "invalid")


def test_a_missing_file(tmp_path):
    with pytest.raises(ValueError, match=r"none\.csv: cannot be read"):
        read_trace(tmp_path / "none.csv")


def test_locust_uses_the_aggregated_total(read):
    rows = [
        f"{1_700_000_000 + at},{name},9.9,{total * at}"
        for at in range(3)
        for name, total in (("/", 1), ("Aggregated", 5))
    ]
    assert read("\n".join(["Timestamp,Name,Requests/s,Total Request Count", *rows])).rate.tolist() == [5, 5]


def test_k6_counts_requests_in_each_second(read):
    rows = [
        "http_reqs,1700000000,1",
        "http_req_duration,1700000000,8",
        "http_reqs,1700000000,1",
        "http_reqs,1700000002,1",
    ]
    assert read("\n".join(["metric_name,timestamp,metric_value", *rows])).rate.tolist() == [2, 0, 1]


def test_prometheus_series_are_picked_by_label_or_added(read):
    result = [
        {"metric": {"pod": pod}, "values": [[1_700_000_000.5 + 15 * at, str(rate)] for at in span]}
        for pod, rate, span in (("old", 1, range(3)), ("new", 2.5, range(2, 4)))
    ]
    reply = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    with pytest.warns(UserWarning, match="no value"):
        assert read(reply, column='pod="new"', kind="rate") == Trace([2.5, 2.5], 15_000, start_ms=1_700_000_030_500)
    assert read(reply, column="*", kind="rate", gaps="zero").rate.tolist() == [1, 1, 3.5, 2.5]


def test_cloudwatch_statistics(read):
    points = [
        {"Timestamp": t.isoformat(), "Sum": n, "Average": 1, "Unit": "Count"}
        for t, n in zip(TIMES, COUNTS, strict=True)
    ]
    reply = {"Label": "RequestCount", "Datapoints": points[::-1]}
    assert read(reply) == CLEAN
    with pytest.raises(ValueError, match="--kind"):
        read(reply, column="Average")


def test_cloudwatch_data_in_pages(read):
    times = [t.isoformat() for t in TIMES]
    pages = [
        {"Id": "m", "Label": "RequestCount", "Timestamps": times[part], "Values": COUNTS[part], "StatusCode": status}
        for part, status in ((slice(2, 4), "PartialData"), (slice(0, 2), "Complete"))
    ]
    assert read({"MetricDataResults": pages}) == CLEAN
    assert "PartialData" in read({"MetricDataResults": pages[:1]}).notes[0]


def test_spreadsheet_days_half_a_day_apart(read):
    assert read("time,rps\n45292,1\n45292.5,2\n") == Trace([1, 2], 43_200_000, start_ms=1_704_067_200_000)
