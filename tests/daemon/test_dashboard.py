"""deploy/dashboard.json, against a real Prometheus that scrapes a real daemon."""

import contextlib
import json
import math
import re

import pytest
from daemon.clients import web
from daemon.exporters.monitored import Prometheus
from daemon.rig import policy
from nginx_server import wait_until
from programs import ROOT

DASHBOARD = json.loads((ROOT / "deploy/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


def workloads(daemon, site):
    """One for each thing that a panel shows."""

    def constant(**readings):
        site.pages |= {f"/{value}": str(value) for value in readings.values()}
        return {name: {"json": {"url": site.url(f"/{value}")}} for name, value in readings.items()}

    def shadow(name, rule, **readings):
        return daemon.workload(name, count=4, mode="shadow", policy=policy(rules=[rule]), metrics=constant(**readings))

    objective = {"latency": "250ms", "target": "99%"}
    traffic = constant(rate=100, slow=0.5, in_flight=5)
    return {
        "checkout": daemon.workload("checkout", objective=objective, policy=policy(rules=[]), metrics=traffic),
        "full": daemon.workload("full", jobs=200, policy=policy(max=5)),
        "held": daemon.workload("held"),
        "late": daemon.workload("late", metrics={"jobs": {"command": ["sleep", "0.5"]}}),
        "door": web(),
        "proxied": daemon.workload("proxied", traffic={"proxies": [site.url("/trimtab")]}),
        "queue": shadow("queue", {"auto": {"rate": "rate", "capacity": 10, "max_wait": "1s", "loss": 0.01}}, rate=30),
        "hidden": shadow("hidden", {"target": {"metric": "cpu", "value": 0.6}}, cpu=1),
        "untold": shadow("untold", {"queue": {"backlog": "depth", "capacity": 1, "drain": "10s"}}, depth=0),
    }


def filled(query, workload):
    """As Grafana sends it."""
    return query.replace("$__rate_interval", "1m").replace("$workload", workload)


@pytest.mark.tools
def test_every_query_gives_data_with_the_labels_of_its_legend(daemon, site):
    daemon.start(workloads(daemon, site))
    server = Prometheus(2)
    with server.run(daemon.folder, [{"targets": [f"127.0.0.1:{daemon.port}"]}]):
        assert daemon.command("hold", daemon.config, "held").returncode == 0
        daemon.put(daemon.config.name, "not a configuration")
        assert not daemon.reload()
        variable = DASHBOARD["templating"]["list"][1]
        answers = {target["expr"]: [] for target in TARGETS}

        def are_all_answered():
            for query in [query for query, answer in answers.items() if not answer]:
                answer = server.ask(filled(query, variable["allValue"]))
                answers[query] = [series for series in answer if math.isfinite(float(series["value"][1]))]
            return all(answers.values())

        with contextlib.suppress(AssertionError):
            wait_until(are_all_answered)
        assert [query for query, answer in answers.items() if not answer] == []
        for target in TARGETS:
            for series in answers[target["expr"]]:
                assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(series["metric"]), target
            chosen = server.ask(filled(target["expr"], "full"))
            assert {series["metric"].get("workload") for series in chosen} <= {"full", None}, target
        costs = [query for query in answers if "trimtab_shadow_replica_seconds_total" in query]
        assert [server.ask(filled(query, "untold")) for query in costs] == [[], []]

        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert {series["metric"][label] for series in server.ask(metric)} == set(workloads(daemon, site))


def test_the_dashboard_the_alerts_and_the_manual_name_metrics_that_exist(daemon):
    daemon.start({"w": daemon.workload("w")})
    served = set(re.findall(r"# TYPE (\w+)", daemon.get("/metrics")))
    assert set(re.findall(r"trimtab_\w+", json.dumps(DASHBOARD) + (ROOT / "deploy/alerts.yaml").read_text())) <= served
    assert served == set(re.findall(r"`(trimtab_\w+)", (ROOT / "docs/reference/daemon.md").read_text()))
