"""Choosing signals, reading results, reports and the command line."""

import json
import pickle
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import trimtab

BURST = trimtab.scenario("burst")


def hpa(*metrics, **spec):
    spec = {"maxReplicas": 100, "metrics": list(metrics), **spec}
    return {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec}


def resource(name, percent):
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"type": "Resource", "resource": {"name": name, "target": target}}


def custom(source, name, average):
    body = {"metric": {"name": name}, "target": {"type": "AverageValue", "averageValue": average}}
    return {"type": source, source.lower(): body}


@pytest.mark.parametrize(
    ("metric", "choice"),
    [
        (resource("cpu", 60), "utilization"),
        (custom("Pods", "gpu_utilization_percent", 70), "utilization * 100"),
        (custom("Pods", "http_requests_per_second", 5), "mean rate"),
        (custom("Pods", "activeConnections", 5), "mean concurrency"),
        (custom("External", "messages_per_second", 5), "total rate"),
        (custom("External", "queue_messages_ready", 30), "total backlog"),
        (custom("External", "oldest_unacked_message_age", 30), "wait"),
    ],
)
def test_a_metrics_name_chooses_its_signal_and_the_choice_can_be_given_back(metric, choice):
    result = trimtab.simulate(hpa(metric), BURST, capacity=10)
    assert list(result.signals.values()) == [choice]
    assert result.summary["peak_replicas"] > 20
    assert trimtab.simulate(hpa(metric), BURST, capacity=10, signals=result.signals).summary == result.summary


def keda(*triggers, **spec):
    spec = {"scaleTargetRef": {"name": "web"}, "triggers": list(triggers), **spec}
    return {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "web"}, "spec": spec}


@pytest.mark.parametrize(
    ("query", "choice"),
    [
        ('sum(rate(http_request_duration_seconds_count{queue="a"}[1m]))', "total rate"),
        ("vllm:num_requests_waiting", "total backlog"),
        ("sum(http_requests_in_flight)", "total concurrency"),
    ],
)
def test_a_triggers_query_chooses_its_signal_in_a_sweep_too(query, choice):
    policy = keda({"type": "prometheus", "metadata": {"query": query, "threshold": "7"}})
    result = trimtab.simulate(policy, BURST, capacity=10)
    assert result.signals == {"prometheus": choice}
    assert trimtab.sweep(policy, BURST, {"max": [100]}, capacity=10).changes[0] == result.summary["changes"]


@pytest.mark.parametrize(
    ("metric", "target", "choice"),
    [("ASGAverageCPUUtilization", 50, "utilization * 100"), ("ALBRequestCountPerTarget", 300, "mean rate * 60")],
)
def test_cloudwatch_metrics_are_in_percent_or_for_each_minute(metric, target, choice):
    tracking = {"aws_tracking": {"metric": metric, "value": target}}
    policy = {"max": 99, "interval": "1m", "aws": {"service": "ec2"}, "rules": [tracking]}
    result = trimtab.simulate(policy, trimtab.scenario("steady", rate=98, noise=0), capacity=10)
    assert (result.signals, result.to_pandas().requested.iloc[-1]) == ({metric: choice}, 20)


def test_a_rate_and_a_latency_make_a_concurrency():
    policy = {"max": 99, "rules": [{"concurrency": {"rate": "in", "latency": "took", "per_replica": 2}}]}
    result = trimtab.simulate(policy, trimtab.scenario("steady", noise=0), capacity=10, service_time="300ms")
    assert (result.signals["took"], result.summary["peak_replicas"]) == ("constant * 0.3", 15)


def test_memory_is_left_out_and_does_not_block_shrinking():
    result = trimtab.simulate(hpa(resource("memory", 70), resource("cpu", 60)), BURST, capacity=10)
    assert result.summary == trimtab.simulate(hpa(resource("cpu", 60)), BURST, capacity=10).summary
    assert result.to_pandas().requested.iloc[-1] < 25
    assert any(note.startswith("memory: left out") for note in result.notes)


def test_a_policy_with_nothing_to_read_holds_and_warns():
    with pytest.warns(UserWarning, match="no rule has a reading"):
        assert trimtab.simulate(hpa(resource("memory", 70)), BURST, capacity=10).summary["changes"] == 0


def test_an_override_can_carry_a_factor():
    per_minute = trimtab.simulate(hpa(custom("Pods", "x", 300)), BURST, capacity=10, signals={"x": "rate * 60"})
    per_second = trimtab.simulate(hpa(custom("Pods", "rps", 5)), BURST, capacity=10)
    assert per_minute.summary == per_second.summary


def test_a_target_that_cannot_be_exceeded_warns_until_the_ceiling_is_raised(recwarn):
    with pytest.warns(UserWarning, match="can never be exceeded"):
        stuck = trimtab.simulate(hpa(resource("cpu", 95)), BURST, capacity=10)
    free = trimtab.simulate(hpa(resource("cpu", 95)), BURST, capacity=10, ceiling=2)
    assert (stuck.summary["peak_replicas"], len(recwarn)) == (11, 0)
    assert free.summary["peak_replicas"] > 45


@pytest.mark.filterwarnings("ignore::trimtab.PolicyWarning")
def test_every_example_policy_follows_demand_up_and_down(policies):
    overload = trimtab.scenario("overload", rate=20, duration="6h")
    for path in policies.glob("*.yaml"):
        queueing = {"threshold": "2s", "slots": 4} if path.stem == "slo" else {}
        ticks = trimtab.simulate(path, overload, capacity=10, max_wait="2m", **queueing).to_pandas()
        assert ticks.served.sum() > 0.7 * overload.total, path
        assert ticks.requested.max() >= 20, path
        assert ticks.requested["2024-01-01 04:30":].min() < ticks.requested.max(), path


def test_the_series_add_up_to_the_summary_with_bins_that_fit_no_tick(policies):
    trace = trimtab.Trace(BURST.rate, 7_001)
    result = trimtab.simulate(policies / "hpa.yaml", trace, capacity=10, max_wait="5s")
    ticks = result.to_pandas()
    assert ticks.offered.sum() == pytest.approx(trace.total)
    assert [ticks[name].sum() for name in ("served", "lost")] == pytest.approx(
        [result.summary[name] for name in ("served", "lost")]
    )
    assert pickle.loads(pickle.dumps(result)).to_pandas().equals(ticks)


def test_explain_names_what_held_the_fleet_back():
    result = trimtab.simulate(hpa(resource("cpu", 60), maxReplicas=20), BURST, capacity=10, max_wait="5s")
    assert "at the maximum" in result.explain()
    assert "Hold at 20 (maximum)" in result.explain(at="22m")
    assert result.explain(at="2024-01-01 00:22") == result.explain(at="22m")
    assert "The decision at 2024-01-01T00:22:00Z" in result.explain(at="22m10s")
    assert "not decided anything" in result.explain(at=0)
    with pytest.raises(ValueError, match="outside the trace"):
        result.explain(at="2h")


def test_the_plot_keeps_a_one_minute_peak_in_sixty_days(policies):
    rate = np.full(86_400, 50.0)
    rate[40_001] = 900
    figure = trimtab.simulate(policies / "hpa.yaml", trimtab.Trace(rate, 60_000), capacity=10).plot()
    demand = figure.axes[0].patches[0].get_data().values
    assert (demand.max(), len(demand) <= 1000) == (900, True)


def test_compare_runs_each_policy_on_one_fleet_beside_a_fixed_one(policies):
    paths = [policies / name for name in ("hpa.yaml", "auto.yaml", "hpa.yaml")]
    result = trimtab.compare(paths, BURST, capacity=10)
    assert list(result) == ["hpa", "auto", "hpa (2)", "fixed at peak"]
    assert result["hpa"].summary == trimtab.simulate(paths[0], BURST, capacity=10, max_wait="10s").summary
    fixed = result.to_pandas().loc["fixed at peak"]
    assert (fixed.peak_replicas, fixed.peak_backlog, fixed.changes, fixed.relative_cost) == (56, 0, 0, 1)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("verb", [["simulate"], ["compare"], ["tune", "--loss", "50%", "--grid", "min=1,2"]])
def test_a_report_stands_alone_and_names_stay_text(verb, command, tmp_path):
    name = '<script>"$\\x$</title><b>'
    policy = {"name": name, "max": 90, "rules": [{"total": {"metric": name, "per_replica": 8}}]}
    (tmp_path / "<i>.json").write_text(json.dumps(policy))
    (tmp_path / "$_$<u>.csv").write_text("time,requests\n" + "".join(f"{60 * i},{i % 7 * 900}\n" for i in range(50)))
    files = tmp_path / "<i>.json", tmp_path / "$_$<u>.csv"
    assert command(*verb, *files, "--capacity", 10, "--report", tmp_path / "out.html")[0] == 0
    page = Page((tmp_path / "out.html").read_text())
    assert not page.tags & {"script", "b", "i", "u", "link"}
    assert name in page.text
    assert {source[:22] for source in page.sources} == {"data:image/png;base64,"}


def test_the_command_line_gives_what_python_gives(command, policies):
    flags = ["--startup", "90s", "--outage", "19m..22m", "--failure", "40m=3", "--signal", "cpu=utilization*0.9"]
    status, output, _ = command("simulate", policies / "hpa.yaml", "scenario:burst", "--capacity=10", "--json", *flags)
    model = {"outages": [("19m", "22m")], "failures": {"40m": 3}, "signals": {"cpu": "utilization*0.9"}}
    expected = trimtab.simulate(policies / "hpa.yaml", BURST, capacity=10, startup=90, **model).summary
    assert (status, json.loads(output)["generated"]) == (0, True)
    assert expected.items() <= json.loads(output).items()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--capacity 0", "capacity: must be a finite number above 0"),
        ("--capacity nan", "capacity: expected a finite number"),
        ("--startup soon", "startup: expected a duration"),
        ("--hot-key 2", "hot_key: must be from 0 to 1"),
        ("--warmup-load 1", "does nothing without warmup"),
        ("--signal gpu=rate", "no metric is named 'gpu'; there are: cpu"),
        ("--signal cpu=heat", "expected one of utilization"),
        ("--signal cpu", "expected METRIC=SIGNAL"),
        ("--outage 5m..1m", "must end after it starts"),
        ("--failure 9h=1", "outside the trace"),
        ("--tick 4s", "must divide the policy's interval"),
        ("--tick 1ms --duration 30d", "past the limit of 10,000,000"),
        ("--report {policy}", "already used"),
    ],
)
def test_bad_input_exits_2_with_one_message(flags, message, command, policies):
    flags = [flag.format(policy=policies / "hpa.yaml") for flag in flags.split()]
    status, output, errors = command("simulate", policies / "hpa.yaml", "scenario:burst", "--capacity", 10, *flags)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors


def test_a_misspelt_option_is_refused(policies):
    with pytest.raises(ValueError, match="did you mean max_wait"):
        trimtab.simulate(policies / "hpa.yaml", BURST, capacity=10, maxwait="1s")


def test_heavy_packages_load_only_when_used():
    heavy = {"numpy", "pandas", "matplotlib", "pyarrow", "tqdm", "dask", "polars"}
    code = f"import sys, trimtab, trimtab._cli; print(*{heavy} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def sleeper(interval="1s", **top):
    rules = [{"total": {"metric": "rate", "per_replica": 10}}]
    return {"min": 0, "max": 5, "interval": interval, "startup": "3s", "idle": {"after": "5m"}, "rules": rules, **top}


def rare_requests(bin_s, each=1):
    """That many requests at a time, twelve times, half an hour apart."""
    counts = np.zeros(6 * 3600 // bin_s)
    counts[900 // bin_s :: 1800 // bin_s] = each
    return trimtab.Trace(counts / bin_s, bin_ms=1000 * bin_s)


OBJECTIVE = {"capacity": 20, "threshold": "500ms", "service_time": "50ms"}


@pytest.mark.parametrize("bin_s", [1, 60, 100, 300])
@pytest.mark.parametrize("interval", ["1s", "15s"])
def test_a_request_that_wakes_the_fleet_is_slow_whatever_the_bins(bin_s, interval):
    summary = trimtab.simulate(sleeper(interval), rare_requests(bin_s), **OBJECTIVE).summary
    assert (summary["offered"], summary["slow_share"]) == pytest.approx((12, 1))
    assert summary["wakes"] == 12
    assert summary["seconds_at_zero"] == pytest.approx(12 * 1500, rel=0.02)


def test_only_the_requests_that_meet_a_cold_start_are_slow_or_lost():
    busier = trimtab.simulate(sleeper(), rare_requests(60, each=10), **OBJECTIVE).summary
    assert busier["slow_share"] == pytest.approx((1 + 9 * 3.5 / 60) / 10, abs=0.01)
    assert trimtab.simulate(sleeper(), rare_requests(60), max_wait="1s", **OBJECTIVE).summary["loss"] == pytest.approx(
        1
    )
    awake = trimtab.simulate(sleeper(min=1, idle=None), rare_requests(60), **OBJECTIVE)
    assert (awake.summary["slow_share"] < 0.001, awake.summary["wakes"], "at zero" in str(awake)) == (True, 0, False)


def test_wakes_and_the_time_at_zero_are_shown_and_so_are_bins_that_hide_them():
    result = trimtab.simulate(sleeper(), rare_requests(60), **OBJECTIVE)
    assert ("5h (83.3%), 12 wakes" in str(result), "hides wakes" in str(result)) == (True, False)
    heading, row, *_ = str(trimtab.compare([sleeper()], rare_requests(60), **OBJECTIVE)).splitlines()
    assert (heading.split()[-3:], row.split()[-2:]) == (["at", "zero", "wakes"], ["5h", "12"])
    assert "hides wakes" in str(trimtab.simulate(sleeper(), rare_requests(1800), **OBJECTIVE))
