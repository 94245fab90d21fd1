"""An Autoscaler that states an objective and no more, on a real control plane with a real Prometheus."""

import json
import threading

import pytest
import yaml
from kubernetes.testbed import eventually
from pretend_service import Service, scraping

CHECKOUT = """
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: checkout}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  objective: {latency: 250ms, target: 99%}
  traffic: {prometheus: {convention: istio}}
  policy: {max: 40}
"""
CAPACITY = 100
METRICS_API = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"


def istio(namespace, reporter="destination"):
    workload = f'destination_workload="checkout",destination_workload_namespace="{namespace}"'
    return f'reporter="{reporter}",response_code="200",{workload}'


class Shop:
    """Each ready pod serves `CAPACITY` requests a second. Beyond that they are full, and every request is slow."""

    def __init__(self, here, site):
        self.here, self.load, self.ending = here, 0, threading.Event()
        site.pages["/mesh"] = self.mesh = Service("istio_request_duration_milliseconds", (100, 250, 1000, 5000))
        here.set("cpu", lambda *_: f"{int(200 * min(self.utilization(), 1))}m")
        self.decoys = {(900, istio(here.name, "source")): 700, (900, istio("elsewhere")): 900}

    def utilization(self):
        return self.load / CAPACITY / max(self.here.get("Deployment", "checkout")["status"].get("readyReplicas", 0), 1)

    def run(self):
        while not self.ending.wait(0.2):
            busy = self.utilization()
            self.mesh.serve({(50 if busy < 1 else 2000, istio(self.here.name)): self.load / max(busy, 1)} | self.decoys)


@pytest.fixture
def shop(here, site, tmp_path):
    here.workload("checkout", replicas=3)
    shop = Shop(here, site)
    shop.load, thread = 150, threading.Thread(target=shop.run)
    thread.start()
    with scraping(tmp_path, site, ["/mesh"]) as shop.url:
        yield shop
    shop.ending.set()
    thread.join()


def served(daemon):
    return json.loads(daemon.get("/status"))["workloads"][0]


def install(here, shop):
    """The server is opened to no namespace."""
    here.config.write_text(json.dumps({"listen": "127.0.0.1:0", "prometheus": {"main": {"url": shop.url}}}))
    here.testbed.write_kubeconfig(here.kubeconfig, here.testbed.token, here.name)


def test_it_follows_a_step_in_load(here, shop):
    install(here, shop)
    daemon = here.start()
    here.kubectl("apply", "-f", "-", stdin=CHECKOUT)
    eventually(lambda: served(daemon)["readings"]["rate"] == pytest.approx(150, rel=0.02))
    assert served(daemon)["readings"] == pytest.approx(
        {"rate": 150, "slow": 0, "served": 150, "in_flight": 7.5, "cpu": 0.5}, rel=0.05, abs=0.01
    )
    here.condition("checkout", "Ready", "Ready")
    eventually(lambda: here.status("checkout")["objective"]["achieved"])
    heading, row = (line.split("  ") for line in here.kubectl("get", "autoscalers").splitlines())
    shown = dict(zip(*([cell.strip() for cell in line if cell] for line in (heading, row)), strict=True))
    assert [shown[key] for key in ("OBJECTIVE", "ACHIEVED", "BUDGET LEFT")] == ["99% under 250ms", "100.00%", "100%"]
    assert here.count("checkout") == 3

    shop.load = 700
    eventually(lambda: shop.utilization() < 1, 150)
    eventually(lambda: served(daemon)["readings"]["slow"] == 0)
    assert 8 <= here.count("checkout") <= 16
    assert served(daemon)["objective"]["budget_left"] < 0


def quick(**spec):
    return yaml.safe_load(CHECKOUT)["spec"] | {"policy": {"max": 40, "interval": "500ms"}} | spec


def test_it_reads_only_its_own_namespace_from_a_server_that_is_not_opened(here, shop):
    install(here, shop)
    here.start()
    for number, (keys, reason) in enumerate(
        [
            ({"convention": "istio", "labels": {"destination_workload_namespace": "elsewhere"}}, "MetricMissing"),
            (
                {"histogram": 'istio_request_duration_milliseconds{destination_workload_namespace="elsewhere"}'},
                "MetricMissing",
            ),
            ({"convention": "ingress-nginx", "labels": {"namespace": "elsewhere"}}, "InvalidSpec"),
        ]
    ):
        here.create("Autoscaler", f"spy{number}", quick(mode="shadow", traffic={"prometheus": keys}))
        here.condition(f"spy{number}", "Ready", reason)
    here.create("Autoscaler", "unnamed", quick(mode="shadow", traffic={"prometheus": {}}))
    eventually(lambda: "found for the workload are: istio" in here.condition("unnamed", "Ready", "MetricMissing"))
    assert not any(each["readings"].get("rate") for each in json.loads(here.daemons[-1].get("/status"))["workloads"])


def test_without_a_metrics_api_it_goes_by_requests_in_flight_and_a_restart_keeps_what_it_learned(here, shop):
    registration = here.testbed.call("GET", METRICS_API)
    here.testbed.call("DELETE", METRICS_API)
    try:
        eventually(lambda: "metrics.k8s.io/v1beta1" not in here.testbed.run("kubectl", "api-versions").split())
        install(here, shop)
        daemon = here.start()
        here.create("Autoscaler", "checkout", quick())
        here.condition("checkout", "Ready", "Ready")
        here.decide("checkout")
        daemon.stop()
        daemon = here.start()
        here.decide("checkout")
        assert (sorted(served(daemon)["readings"]), served(daemon)["decision"]["alerts"]) == (
            ["in_flight", "rate", "served", "slow"],
            [],
        )
    finally:
        del registration["metadata"]["resourceVersion"]
        here.testbed.call("POST", METRICS_API.rpartition("/")[0], registration)
        eventually(lambda: here.testbed.call("GET", "/apis/metrics.k8s.io/v1beta1"))
