"""Each convention against a known load: through Prometheus 2 and 3, for a file and an Autoscaler, and scraped.

Beside the workload's requests, the exporters have those of other workloads and namespaces, the other end's report,
health checks and streams. Any of these would put a reading far off.
"""

import itertools
import json
import re
import time
from functools import partial

import pytest
from daemon.exporters import imitated, real
from daemon.exporters.imitated import WORKLOADS, busy
from daemon.exporters.monitored import monitored, pods, relabelled
from nginx_server import PATIENCE_S, wait_until

pytestmark = pytest.mark.tools

OWN_PODS = {"namespace": "shop", "job": "checkout"}


def truth(load, bound_s, *, counts_twice=False, in_flight=None):
    """Of one exporter. If its histogram has no status, a failure that is also slow counts twice."""
    faults = [(kind.seconds > bound_s) + (kind.status >= 500) for kind in load]
    slow = sum(kind.rate * (count if counts_twice else min(count, 1)) for kind, count in zip(load, faults, strict=True))
    rate, served = sum(kind.rate for kind in load), sum(kind.rate for kind in load if kind.status < 500)
    return {"rate": rate, "slow": slow, "served": served, "in_flight": in_flight or busy(load)}


def settles(read, expected):
    """`read` gives readings, and what to show. A busy machine sends and scrapes unevenly, so some are off."""
    near = {name: pytest.approx(value, rel=0.05, abs=0.01) for name, value in expected.items()}
    deadline = time.monotonic() + PATIENCE_S
    while True:
        readings, shown = read()
        found = {name: readings.get(name) for name in near}
        if found == near or time.monotonic() > deadline:
            break
        time.sleep(0.3)
    assert found == near, shown


def from_status(daemon, name):
    status = daemon.status(name)
    return status["readings"], (name, status["problems"])


def from_check(daemon, server, keys, latency="1s", least=1, kind="Deployment", name="checkout"):
    """What the Autoscaler of a workload in `shop` reads."""
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": name},
        "objective": {"latency": latency, "target": "99%"},
        "traffic": {"prometheus": keys},
        "policy": {"min": least, "max": 40},
    }
    head = {"apiVersion": "trimtab.dev/v1alpha1", "kind": "Autoscaler"}
    daemon.put("autoscaler.yaml", json.dumps(head | {"metadata": {"name": "a", "namespace": "shop"}, "spec": spec}))
    done = daemon.command("check", daemon.folder / "autoscaler.yaml", "--prometheus", server.url)
    readings = re.findall(r"metrics\.(\w+): ([0-9][-0-9.e]*)$", done.stdout, re.MULTILINE)
    return {name: float(value) for name, value in readings}, (server.version, done.stdout + done.stderr)


def workload(daemon, name, traffic, latency="1s", least=1, count=1):
    objective, policy = {"latency": latency, "target": "99%"}, {"min": least, "max": 40, "interval": "3s"}
    return daemon.workload(name, count=count, objective=objective, traffic=traffic, policy=policy, metrics={})


def doubled(readings):
    return {name: 2 * value for name, value in readings.items()}


def reads_right(daemon, targets, keys, truths, *, labels, own=None, extra=None, **job):
    """`truths` has one exporter's true values for each latency, and Prometheus scrapes two for the workload.

    A file gives `labels` to Prometheus, and `own` to a scrape of the first target. An Autoscaler gives `extra`.
    """
    url = f"http://{targets[0]['targets'][0]}{targets[0]['labels']['__metrics_path__']}"
    with monitored(daemon.folder, targets, **job) as servers:
        forms = {f"v{each.version}": {"prometheus": keys | {"url": each.url, "labels": labels}} for each in servers}
        forms["scrape"] = {"scrape": keys | {"url": url, "labels": own or {}}}
        names = {f"{form}-{latency}": (form, latency) for form in forms for latency in truths}
        daemon.start({name: workload(daemon, name, forms[form], at) for name, (form, at) in names.items()})
        for latency, one in truths.items():
            for server in servers:
                check = partial(from_check, daemon, server, keys | {"labels": extra or {}}, latency)
                settles(check, doubled(one))
        for name, (form, latency) in names.items():
            settles(
                partial(from_status, daemon, name), truths[latency] if form == "scrape" else doubled(truths[latency])
            )
        return [{each["metric"]["le"] for each in server.ask('count by (le) ({le!=""})')} for server in servers]


def both_spellings(daemon, *arguments, **options):
    second, third = reads_right(daemon, *arguments, **options)
    whole = {le for le in second if le.isdigit()}
    assert whole & {"1", "1000"}
    assert not whole & third
    assert {f"{le}.0" for le in whole if len(le) < 7} <= third - second


def truths(load=imitated.LOAD, quarter_s=0.25, **options):
    return {"1s": truth(load, 1, **options), "250ms": truth(load, quarter_s, **options)}


def in_own_pods(site, page):
    """The targets of each workload, whose pods have the exporter."""
    targets = []
    for namespace, name in WORKLOADS:
        site.pages[path := f"/{namespace}/{name}"] = page(namespace, name)
        targets += pods(namespace, name, site.server_port, path, deployment=name)
    return targets


def in_proxy(site, page):
    site.pages["/metrics"] = page
    return pods("ingress", "controller", site.server_port)


def test_istio(daemon, site):
    labels = {"destination_workload_namespace": "shop", "destination_workload": "checkout"}
    both_spellings(daemon, in_own_pods(site, imitated.istio), {"convention": "istio"}, truths(), labels=labels)


def test_linkerd(daemon, site):
    targets, labels = in_own_pods(site, imitated.linkerd), {"namespace": "shop", "deployment": "checkout"}
    both_spellings(daemon, targets, {"convention": "linkerd"}, truths(quarter_s=0.2), labels=labels)


@pytest.mark.parametrize(("honours", "classes"), [(False, False), (True, True)])
def test_ingress_nginx(daemon, site, honours, classes):
    own = {"namespace": "shop", "service": "checkout"}
    labels = own if honours else {f"exported_{label}": value for label, value in own.items()}
    targets, keys = in_proxy(site, imitated.ingress_nginx(classes=classes)), {"convention": "ingress-nginx"}
    both_spellings(daemon, targets, keys, truths(), labels=labels, own=own, honor_labels=honours)


def test_envoy(daemon, site):
    labels, targets = {"envoy_cluster_name": "shop_checkout_80"}, in_proxy(site, imitated.envoy())
    both_spellings(daemon, targets, {"convention": "envoy"}, truths(counts_twice=True), labels=labels, own=labels)


def test_envoys_histogram_may_lag_behind_its_counters(daemon, site):
    """It is brought up to date every 5 s, and they at once."""
    page = site.pages["/metrics"] = imitated.envoy([imitated.Kind(100, 0.02)])
    for name, labels in page.rates:
        page.rates[name, labels] *= 0.8 if "_rq_time" in name else 1
    keys = {"convention": "envoy", "url": site.url("/metrics"), "labels": {"envoy_cluster_name": "shop_checkout_80"}}
    daemon.start({"web": workload(daemon, "web", {"scrape": keys})})
    settles(partial(from_status, daemon, "web"), {"rate": 100, "slow": 0})
    assert daemon.status("web")["objective"]["note"] is None


def test_once_a_slow_failure_may_have_counted_twice_the_share_achieved_is_a_bound(daemon, site):
    site.pages["/metrics"] = imitated.envoy()
    keys = {"convention": "envoy", "url": site.url("/metrics"), "labels": {"envoy_cluster_name": "shop_checkout_80"}}
    daemon.start({"web": workload(daemon, "web", {"scrape": keys})})
    wait_until(lambda: "is a lower bound" in ((daemon.status("web")["objective"] or {}).get("note") or ""))


@pytest.mark.parametrize(("active", "has_management_port"), [("gcount", False), ("active_count", True)])
def test_micrometer(daemon, site, active, has_management_port):
    targets = in_own_pods(site, partial(imitated.micrometer, active=active, has_management_port=has_management_port))
    expected = truths(quarter_s=0.246, in_flight=imitated.MICROMETER_ACTIVE)
    both_spellings(daemon, targets, {"convention": "micrometer"}, expected, labels=OWN_PODS)


def test_vllm(daemon, site):
    targets = in_own_pods(site, imitated.vllm)
    both_spellings(daemon, targets, {"convention": "vllm"}, truths(counts_twice=True), labels=OWN_PODS)


def test_vllms_aborts_can_be_left_out(daemon, site):
    keys = {"convention": "vllm", "ignore": {"finished_reason": "abort"}}
    reads_right(daemon, in_own_pods(site, imitated.vllm), keys, truths(), labels=OWN_PODS)


def test_a_classic_histogram_of_no_convention(daemon, site):
    keys = {"histogram": 'shop_request_seconds{handler="pay"}'}
    both_spellings(daemon, in_own_pods(site, imitated.plain), keys, truths(), labels=OWN_PODS)


def test_an_autoscaler_finds_the_less_usual_labels(daemon, site):
    def renamed(page, label, old, new):
        for values in (page.rates, page.levels):
            for name, labels in list(values):
                changed = tuple((key, new if (key, text) == (label, old) else text) for key, text in labels)
                values[name, changed] = values.pop((name, labels))
        return page

    def cluster(name):
        return renamed(imitated.envoy(), "envoy_cluster_name", "shop_checkout_80", name)

    pod, ambient = "-6d4f7b9c8d-x2k4p", imitated.istio("shop", "ambient")
    # For each workload: its kind, its convention, the page, and the labels that the scrape adds.
    ways = {
        "ambient": ("Deployment", "istio", renamed(ambient, "reporter", "destination", "waypoint"), {}),
        "ledger": ("StatefulSet", "linkerd", imitated.linkerd(), {"namespace": "shop", "statefulset": "ledger"}),
        "routed": ("Deployment", "envoy", cluster("httproute/shop/routed/rule/0"), {}),
        "fronted": ("Deployment", "envoy", cluster("fronted"), {"namespace": "shop"}),
        "model": ("StatefulSet", "vllm", imitated.vllm(), {"namespace": "shop", "pod": "model-0"}),
        "old": (
            "Deployment",
            "vllm",
            imitated.vllm(),
            {"kubernetes_namespace": "shop", "kubernetes_pod_name": f"old{pod}"},
        ),
        "served": ("Deployment", "vllm", imitated.vllm(), {"namespace": "shop", "service": "served"}),
    }
    targets = []
    for name, (_, _, page, labels) in ways.items():
        site.pages[f"/{name}"] = page
        labels = labels | {"__metrics_path__": f"/{name}", "instance": name}
        targets.append({"targets": [f"127.0.0.1:{site.server_port}"], "labels": labels})
    with monitored(daemon.folder, targets) as servers:
        for (name, (kind, convention, *_)), server in itertools.product(ways.items(), servers):
            check = partial(from_check, daemon, server, {"convention": convention}, kind=kind, name=name)
            settles(check, truth(imitated.LOAD, 1, counts_twice=convention in ("envoy", "vllm")))


def everywhere(port):
    """One real exporter stands for the pods of every workload."""
    return [target for namespace, name in WORKLOADS for target in pods(namespace, name, port)]


def test_caddy(daemon):
    # Its gauge cannot tell a WebSocket from a request. Each is open for two rounds.
    expected = truth(real.LOAD, 1, in_flight=busy(real.LOAD) + 2 * len(real.WEBSOCKETS))
    host = {"host": "checkout.test"}
    with real.caddy(daemon.folder) as port:
        targets, labels = pods("shop", "caddy", port) + pods("staging", "caddy", port), host | {"namespace": "shop"}
        both_spellings(daemon, targets, {"convention": "caddy"}, {"1s": expected}, labels=labels, own=host, extra=host)


def test_an_old_caddy_that_does_not_time_its_own_errors(daemon):
    with real.caddy(daemon.folder, is_old=True) as port:
        targets, expected = pods("shop", "caddy", port), {"1s": truth(real.LOAD, 1)}
        both_spellings(daemon, targets, {"convention": "caddy"}, expected, labels={})


@pytest.mark.parametrize("exporter", [real.traefik, real.grpc_behind_traefik])
def test_traefik(daemon, exporter):
    """It gives the code 2, Unknown, to every gRPC call that succeeds."""
    labels, own = {"exported_service": "shop-checkout-80@kubernetes"}, {"service": "shop-checkout-80@file"}
    rules, expected = [relabelled("exported_service", "(.*)@file", "$1@kubernetes")], {"1s": truth(real.LOAD, 1)}
    with exporter(daemon.folder) as port:
        targets = pods("ingress", "traefik", port)
        both_spellings(daemon, targets, {"convention": "traefik"}, expected, labels=labels, own=own, rules=rules)


def test_opentelemetry(daemon):
    with real.opentelemetry() as port:
        expected = {"1s": truth(real.LOAD, 1)}
        both_spellings(daemon, everywhere(port), {"convention": "opentelemetry"}, expected, labels=OWN_PODS)


def test_opentelemetry_under_the_labels_of_a_push(daemon):
    pushed = {"pushed": {"job": "shop/pushed"}, "collected": {"exported_job": "shop/collected", "job": "collector"}}
    pushed["promoted"] = {"k8s_namespace_name": "shop", "k8s_deployment_name": "promoted"}
    with real.opentelemetry() as port:
        targets = [{"targets": [f"127.0.0.1:{port}"], "labels": labels} for labels in pushed.values()]
        with monitored(daemon.folder, targets) as servers:
            for name, server in itertools.product(pushed, servers):
                check = partial(from_check, daemon, server, {"convention": "opentelemetry"}, name=name)
                settles(check, truth(real.LOAD, 1))


def test_grpc(daemon):
    with real.grpc(daemon.folder) as port:
        expected = {"1s": truth(real.LOAD, 1, counts_twice=True)}
        both_spellings(daemon, everywhere(port), {"convention": "grpc"}, expected, labels=OWN_PODS)


def test_a_native_histogram_of_no_convention(daemon):
    keys, expected = {"histogram": "call_seconds"}, doubled(truth(real.LOAD, 0.7))
    flags = ["--enable-feature=native-histograms"]
    with real.grpc(daemon.folder) as port, monitored(daemon.folder, everywhere(port), flags=flags) as servers:
        traffic = {f"v{each.version}": {"prometheus": keys | {"url": each.url, "labels": OWN_PODS}} for each in servers}
        daemon.start({name: workload(daemon, name, each, "700ms") for name, each in traffic.items()})
        for server in servers:
            assert not server.ask("call_seconds_bucket")
            settles(partial(from_check, daemon, server, keys, "700ms"), expected)
            settles(partial(from_status, daemon, f"v{server.version}"), expected)


@pytest.mark.parametrize("is_old", [False, True])
def test_requests_that_a_proxy_refuses_wake_a_fleet(daemon, site, is_old):
    """Envoy and an old Caddy have had no answer to time, so they have no histogram.

    Istio's callers know only the Service.
    """
    site.pages["/istio"] = imitated.istio("front", "door", imitated.REFUSED)
    site.pages["/ingress-nginx"] = imitated.ingress_nginx(imitated.REFUSED)
    site.pages["/envoy"] = imitated.envoy(imitated.REFUSED)
    labels = {
        "istio": {"destination_service_namespace": "shop", "destination_service_name": "checkout"},
        "ingress-nginx": {"namespace": "shop", "service": "checkout"},
        "envoy": {"envoy_cluster_name": "shop_checkout_80"},
    }
    rates = dict.fromkeys(labels, 100) | {"caddy": truth(real.LOAD, 1)["rate"]}
    with real.caddy(daemon.folder, is_old=is_old, has_replicas=False) as port:
        pages = {name: site.url(f"/{name}") for name in labels} | {"caddy": f"http://127.0.0.1:{port}/metrics"}
        targets = [each for name in labels for each in pods("proxies", name, site.server_port, f"/{name}")]
        with monitored(daemon.folder, targets + pods("shop", "caddy", port), honor_labels=True) as servers:
            traffic = {}
            for name, page in pages.items():
                keys = {"convention": name, "labels": labels.get(name, {})}
                traffic[f"{name}-scraped"] = {"scrape": keys | {"url": page}}
                traffic |= {f"{name}-v{each.version}": {"prometheus": keys | {"url": each.url}} for each in servers}
            daemon.start({name: workload(daemon, name, each, least=0, count=0) for name, each in traffic.items()})
            for (name, rate), server in itertools.product(rates.items(), servers):
                expected = {"rate": 2 * rate} | (
                    {} if name == "envoy" or (name == "caddy" and is_old) else {"slow": 2 * rate}
                )
                settles(partial(from_check, daemon, server, {"convention": name}, least=0), expected)
            for name in traffic:
                wait_until(lambda name=name: daemon.count(name) > 0)

            site.pages["/envoy"] = imitated.envoy()
            for name, copies in {"envoy-scraped": 1, "envoy-v2": 2, "envoy-v3": 2}.items():
                slow = copies * truth(imitated.LOAD, 1, counts_twice=True)["slow"]
                settles(partial(from_status, daemon, name), {"slow": slow})


@pytest.mark.parametrize("name", ["linkerd", "traefik", "opentelemetry", "micrometer", "grpc", "vllm"])
def test_zero_is_refused_where_the_series_go_with_the_replicas(daemon, name):
    traffic = {"prometheus": {"url": "http://127.0.0.1:9", "convention": name}}
    daemon.configure({"web": workload(daemon, "web", traffic, least=0)})
    done = daemon.check("--offline")
    assert done.returncode != 0
    assert "keep one replica" in done.stderr
