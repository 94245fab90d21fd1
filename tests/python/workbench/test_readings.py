"""A simulated reading is what its query would really give."""

import pytest
import trimtab
from programs import ROOT
from trimtab._promql import demand_unit, describe

STEADY = trimtab.scenario("steady", rate=50)


def keda(query, threshold=7):
    trigger = {"type": "prometheus", "metadata": {"query": query, "threshold": str(threshold)}}
    spec = {"scaleTargetRef": {"name": "web"}, "minReplicaCount": 2, "triggers": [trigger]}
    return {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "web"}, "spec": spec}


@pytest.mark.parametrize(
    ("query", "choice"),
    [
        ("avg(rate(http_requests_total[1m]))", "mean rate"),
        ("sum(rate(hits_total[1m])) / count(up)", "mean rate"),
        ("sum(jobs_waiting) / scalar(kube_deployment_spec_replicas)", "mean backlog"),
        ("sum(increase(orders_total[2m]))", "total rate * 120"),
        ("60 * sum(rate(orders_total[2m])) or vector(0)", "total rate * 60"),
        ("sum(rate(request_latency_milliseconds_count[1m]))", "total rate"),
        ("sum(rate(queue_messages_published_total[1m]))", "total rate"),
        ("sum(rate(request_duration_seconds_sum[1m]))", "total concurrency"),
        ("sum(busy_workers) / sum(workers) * 100", "utilization * 100"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*the target of")
def test_a_query_says_what_it_reads(query, choice):
    assert trimtab.simulate(keda(query), STEADY, capacity=10).signals == {"prometheus": choice}


def test_an_average_that_is_divided_by_the_pods_again_starves_the_fleet():
    result = trimtab.simulate(keda("avg(model_cache_usage_ratio)", 0.6), STEADY, capacity=10, max_wait="10s")
    assert (result.to_pandas().requested.iloc[-1], result.summary["loss"]) == (2, pytest.approx(0.54, abs=0.03))


def test_a_querys_range_delays_its_reading():
    def lost(span, **model):
        policy = keda(f"sum(rate(http_requests_total[{span}]))")
        return trimtab.simulate(policy, "scenario:burst", capacity=10, max_wait="10s", **model).summary["lost"]

    assert lost("5m") == lost("30s", averaging="5m") > 1.5 * lost("30s")


def test_cpu_is_an_average_over_30_seconds(policies):
    case = {"policy": policies / "hpa.yaml", "trace": "scenario:burst", "capacity": 10}
    usual, same, sooner = (trimtab.simulate(**case, averaging=span).summary for span in (None, "30s", "15s"))
    assert usual == same != sooner


@pytest.mark.parametrize("query", ["sum(http_requests_total)", "sum(widgets)", "sum(jobs) * sum(size)"])
def test_an_unclear_query_is_asked_about(query):
    with pytest.raises(ValueError, match="set signals="):
        trimtab.simulate(keda(query), STEADY, capacity=10)
    assert trimtab.simulate(keda(query), STEADY, capacity=10, signals={"prometheus": "rate"}).summary["lost"] == 0


def test_a_percentile_of_cpu_is_still_cpu():
    tracking = {"aws_tracking": {"metric": "CPUUtilization p90", "value": 60}}
    policy = {"max": 99, "interval": "1m", "aws": {"service": "ec2"}, "rules": [tracking]}
    assert list(trimtab.simulate(policy, STEADY, capacity=10).signals.values()) == ["utilization * 100"]


def test_a_traces_query_is_corrected_or_refused():
    queries = ["sum(rate(x[5m]))", "increase(x[5m])", "sum(rate(x[5m])) * 60", "increase(x[5m]) / (5 * 60)", "x_total"]
    assert [demand_unit(query, None) for query in queries] == pytest.approx([1, 300, 60, 1, None])
    for query in ("sum(http_requests_total)", "avg(rate(x[1m]))", "rate(x[1m]) * 7"):
        with pytest.raises(ValueError, match="rate"):
            demand_unit(query, None)
    assert describe("(" * 3000 + "x" + ")" * 3000) is None


@pytest.mark.filterwarnings("ignore::trimtab.PolicyWarning")
def test_an_alarm_on_a_percentile_of_cpu_grows_the_fleet():
    result = trimtab.simulate(ROOT / "tests/python/cases/files/signal-guess.yaml", STEADY, capacity=10)
    assert (list(result.signals.values()), result.summary["changes"] > 0) == (["utilization * 100"], True)
