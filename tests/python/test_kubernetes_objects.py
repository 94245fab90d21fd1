"""The one reading of references, containers and resource metrics that check, scan, tune and rightsize share."""

from fractions import Fraction

from trimtab._kubernetes.objects import HORIZONTAL, Cluster, Object, Reference


def document(kind, name="web", namespace=None, **spec):
    return {"kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def test_a_target_has_kedas_defaults_and_its_autoscalers_namespace():
    for given in ({"name": "api"}, {"deploymentName": "api"}):
        found = Object(document("ScaledObject", namespace="shop", scaleTargetRef=given)).target
        assert found == Reference("Deployment", "api", "shop", "apps/v1")
    for spec in ({}, {"scaleTargetRef": "api"}, {"targetRef": {"name": "api"}}):
        assert Object(document("HorizontalPodAutoscaler", **spec)).target is None


def test_an_object_without_a_namespace_belongs_to_every_one():
    scaled = document("ScaledObject", "scaler", "shop", scaleTargetRef={"name": "web"})
    cluster = Cluster([scaled, *(document("Deployment", namespace=each) for each in ("shop", "bank", None))])
    target = Object(scaled).target
    assert [each.namespace for each in cluster.workloads(target)] == ["shop", None]
    assert len(cluster.workloads(target._replace(namespace=None))) == 3
    assert list(map(str, cluster.autoscalers(target, *HORIZONTAL))) == ["ScaledObject scaler"]


def test_a_limit_stands_for_a_missing_request_and_a_sidecar_runs_beside_the_rest():
    app = {"name": "app", "resources": {"requests": {"cpu": "100m"}, "limits": {"cpu": 1, "memory": "1Ki"}}}
    pod = {"containers": [app], "initContainers": [{"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}]}
    job = Object(document("CronJob", jobTemplate={"spec": {"template": {"spec": pod}}}))
    found = [(each.name, each.request("cpu"), each.request("memory")) for each in job.containers()]
    assert found == [("app", Fraction(1, 10), 1024), ("proxy", None, None)]


def test_resource_metrics_are_read_alike_from_every_autoscaler():
    def read(kind, **spec):
        return list(Object(document(kind, **spec)).resource_metrics())

    trigger = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "60", "containerName": "app"}}
    metric = {"containerResource": {"name": "cpu", "container": "app", "target": {"averageUtilization": 60}}}
    assert read("ScaledObject", triggers=[trigger, {"type": "kafka"}]) == [("cpu", "app", 60)]
    assert read("HorizontalPodAutoscaler", metrics=[metric, {"pods": {}}]) == [("cpu", "app", 60)]
    assert read("HorizontalPodAutoscaler") == [("cpu", None, 80)]
