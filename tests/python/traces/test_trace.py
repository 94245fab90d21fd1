import argparse
import pickle
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from trimtab import Trace, read_trace, scenario
from trimtab._cli.trace import add_trace_arguments, trace_from_arguments
from trimtab._traces.options import SCENARIOS

TRACE = Trace(np.arange(10), 60_000, start_ms=1_704_067_200_000, outages=((120_000, 420_000),))
PLAIN = Trace(TRACE.rate, 60_000, start_ms=TRACE.start_ms)


def test_frozen_and_picklable():
    for trace in (TRACE, pickle.loads(pickle.dumps(TRACE))):
        assert trace == TRACE
        with pytest.raises(ValueError, match="read-only"):
            trace.rate[0] = 1
        with pytest.raises(AttributeError):
            trace.bin_ms = 1


def test_split_keeps_times_and_outages():
    first, rest = TRACE.split(0.4)
    assert first == Trace([0, 1, 2, 3], 60_000, start_ms=TRACE.start_ms, outages=((120_000, 240_000),))
    assert rest == Trace(range(4, 10), 60_000, start_ms=TRACE.start_ms + 240_000, outages=((0, 180_000),))
    for share in (0, 1, 0.001, float("nan")):
        with pytest.raises(ValueError, match="share"):
            TRACE.split(share)


@pytest.mark.parametrize(
    ("start", "stop"),
    [("2m", "5m"), (120, timedelta(minutes=5)), ("2024-01-01 00:02", pd.Timestamp("2024-01-01T01:05+01:00"))],
)
def test_slices_by_time(start, stop):
    assert TRACE[start:stop].rate.tolist() == [2, 3, 4]


def test_an_empty_slice_is_refused():
    with pytest.raises(ValueError, match="10m from 2024-01-01T00:00:00Z"):
        TRACE["1h":]


@pytest.mark.parametrize("rate", [[], [-1], [np.nan], [[1]]])
def test_bad_rates_are_refused(rate):
    with pytest.raises(ValueError, match="rate"):
        Trace(rate, 1000)


def test_frames_and_series():
    frame = PLAIN.to_pandas()
    zoned = frame.tz_convert("Asia/Tokyo")
    for source in (frame, frame["rate"], zoned, frame.reset_index(), pl.from_pandas(zoned.reset_index()), PLAIN):
        assert read_trace(source) == PLAIN
    undated = Trace([1, 2], 500)
    assert read_trace(undated.to_pandas()) == undated


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series])
def test_plain_numbers_need_a_bin_and_a_kind(make):
    with pytest.raises(ValueError, match="bin="):
        read_trace(make([30, 60]))
    with pytest.raises(ValueError, match="kind="):
        read_trace(make([30, 60]), bin="30s")
    assert read_trace(make([30, 60]), bin="30s", kind="count") == Trace([1, 2], 30_000)


def test_a_trace_is_resampled():
    assert read_trace(TRACE, bin="5m").rate.tolist() == pytest.approx([2, 7])
    with pytest.raises(ValueError, match="limit"):
        read_trace(scenario("daily"), bin="1ms")


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios_are_seeded_and_labelled(name):
    trace = scenario(name)
    assert trace == scenario(name) != scenario(name, seed=1)
    assert trace.generated
    assert "(generated)" in repr(trace)


def test_scenario_shapes():
    def shape(name):
        return scenario(name, rate=1, noise=0, duration="12m", bin="1m")

    assert shape("burst").rate.tolist() == [1] * 4 + [5] + [1] * 7
    assert shape("overload").rate.tolist() == [1] * 3 + [10] * 6 + [1] * 3
    assert shape("cold-start").rate.tolist() == [0] * 4 + [1] * 8
    assert shape("missing-metrics").outages == ((240_000, 360_000),)
    assert scenario("daily", noise=0, duration="1d", bin="1h").rate.argmax() == 14


def from_command_line(source, *flags):
    parser = argparse.ArgumentParser()
    add_trace_arguments(parser)
    assert "--column" in parser.format_help()
    return trace_from_arguments(source, parser.parse_args(flags))


def test_command_line(tmp_path):
    (path := tmp_path / "t.csv").write_text("t,a,b,c\n0,1,2,9\n5,3,4,9\n")
    assert from_command_line(path, "--column", "a", "--column", "b", "--kind", "rate") == Trace([3, 7], 5000)
    assert from_command_line("scenario:burst", "--seed", "3", "--rate", "7") == scenario("burst", seed=3, rate=7)
    with pytest.raises(ValueError, match="--seed does not apply to a file"):
        from_command_line(path, "--seed", "3")
    with pytest.raises(ValueError, match="'steady', 'burst'"):
        from_command_line("scenario:flood")


def test_building_a_parser_imports_nothing_heavy():
    code = "import sys, trimtab._traces; sys.exit(bool({'numpy', 'pandas'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
