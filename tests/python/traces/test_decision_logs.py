"""A decision log as a trace."""

import io
import json

import pytest
import trimtab
from loop import policy
from trimtab import Trace, read_trace
from trimtab._cli import main

START_MS = 1_800_000_000_000
RATES = [100.0, 300.0, 200.0, 50.0]
RPS = {"total": {"metric": "rps", "per_replica": 30}}
CPU = {"target": {"metric": "cpu", "value": 0.6}}


def logged(rules, readings, times=range(0, 60_000, 15_000), *, dated=False):
    file = io.BytesIO()
    controller = trimtab.Controller(policy(*rules), log=file)
    for t_ms, metrics in zip(times, readings, strict=True):
        controller.step(t_ms=t_ms, unix_ms=START_MS + t_ms if dated else None, replicas=5, ready=4, metrics=metrics)
    return file.getvalue()


def test_the_only_rate_is_the_demand_in_every_form_of_log(tmp_path):
    data = logged([CPU, RPS], [[0.5, rate] for rate in RATES], dated=True)
    (path := tmp_path / "app.log").write_bytes(data)
    for log in (path, str(path), [path], data, trimtab.read_log(path)):
        result = trimtab.simulate(policy(RPS), log, capacity=40)
        assert result.trace == Trace(RATES, 15_000, start_ms=START_MS)


def test_a_rate_for_each_replica_becomes_the_fleets():
    rule = {"target": {"metric": "rps", "value": 30}}
    assert read_trace(logged([rule], [[25], [[100, 100, 50, 50]], [50], [12.5]])) == Trace(RATES, 15_000)


def test_a_clock_that_begins_again_goes_on():
    assert read_trace(logged([RPS], [[rate] for rate in RATES], [500_000, 515_000, 0, 15_000])) == Trace(RATES, 15_000)


def test_a_missing_reading_is_a_gap():
    with pytest.raises(trimtab.Error, match="'rps' has a gap of 15s"):
        read_trace(logged([RPS], [[1], [None], [1], [1]]))


def test_a_lone_total_is_taken_with_a_warning():
    with pytest.warns(UserWarning, match="'jobs' is the log's only metric"):
        trace = read_trace(logged([{"total": {"metric": "jobs", "per_replica": 30}}], [[rate] for rate in RATES]))
    assert trace == Trace(RATES, 15_000)


def test_utilization_is_not_taken_for_demand():
    with pytest.raises(trimtab.Error, match=r"--column.*none of 'cpu'"):
        read_trace(logged([CPU], [[0.5]] * 4))


def test_the_command_asks_which_of_two_rates_is_the_demand(tmp_path, capsys):
    rules = [RPS, {"total": {"metric": "api_requests", "per_replica": 30}}]
    (tmp_path / "app.log").write_bytes(logged(rules, [[rate, 2] for rate in RATES]))
    (tmp_path / "policy.json").write_text(json.dumps(policy(RPS).to_dict()))
    command = ["simulate", str(tmp_path / "policy.json"), str(tmp_path / "app.log"), "--capacity", "40", "--json"]
    assert main(command) == 2
    assert "(--column); 'rps', 'api_requests' are rates" in capsys.readouterr().err
    assert main([*command, "--column", "api_requests"]) == 0
    assert json.loads(capsys.readouterr().out)["offered"] == 120
