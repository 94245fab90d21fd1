import json

import pytest
import trimtab
from programs import ROOT
from trimtab import Recommender, load_vertical

EXAMPLE = ROOT / "examples" / "vertical" / "web.yaml"


def manifest(*containers, name="web", **spec):
    spec = {
        "targetRef": {"kind": "Deployment", "name": name},
        "resourcePolicy": {"containerPolicies": containers},
    } | spec
    return {"kind": "VerticalPodAutoscaler", "metadata": {"name": name}, "spec": spec}


def with_workload(vpa, *containers):
    template = {"spec": {"containers": containers}}
    return {
        "kind": "List",
        "items": [vpa, {"kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}}],
    }


def fed(policy, container=None, *, cpu=0.5, memory="400Mi"):
    recommender = Recommender(policy, container=container)
    for minute in range(1441):
        recommender.observe(t_ms=minute * 60_000, cpu=cpu, memory=memory)
    return recommender


def test_the_workload_gives_the_present_requests_and_limits():
    policy = load_vertical(EXAMPLE)
    assert (policy.name, policy.update_mode, policy.containers) == ("web", "in_place_or_recreate", ["app", "proxy"])
    app, proxy = (fed(policy, name, memory="2Gi").recommend() for name in policy.containers)
    assert (app.cpu.target, app.cpu.limit, app.memory.target, app.memory.limit) == (0.587, 1.761, 2**30, 2**30)
    assert (proxy.cpu, proxy.memory) == (None, None)
    assert policy.update([app, proxy], age="1h", replicas=2).action == "resize"


@pytest.mark.parametrize("container", [None, "ap"])
def test_the_container_must_be_one_of_the_workloads(container):
    with pytest.raises(ValueError, match=r"container: .*app, proxy"):
        Recommender(load_vertical(EXAMPLE), container=container)


def test_a_containers_own_policy_replaces_the_wildcard():
    policy = load_vertical(
        manifest(
            {"containerName": "*", "maxAllowed": {"cpu": "200m"}},
            {"containerName": "app", "controlledResources": ["cpu"]},
        )
    )
    app, other = (fed(policy, name).recommend() for name in ("app", "other"))
    assert (app.cpu.target, app.memory, other.cpu.target, other.cpu.uncapped_target) == (0.587, None, 0.2, 0.587)


@pytest.mark.parametrize(("mode", "least"), [("Auto", 125 * 2**20), ("Off", 250 * 2**20)])
def test_the_sized_containers_share_the_pod_minimum(mode, least):
    policy = load_vertical(with_workload(manifest({"containerName": "b", "mode": mode}), {"name": "a"}, {"name": "b"}))
    assert fed(policy, "a", memory="1Mi").recommend().memory.target == least


def test_requests_only_stays_within_the_limit():
    vpa = manifest({"containerName": "*", "controlledValues": "RequestsOnly"})
    policy = load_vertical(
        with_workload(vpa, {"name": "a", "resources": {"limits": {"cpu": "300m", "nvidia.com/gpu": 1}}})
    )
    cpu = fed(policy).recommend().cpu
    assert (cpu.target, cpu.limit) == (0.3, 0.3)


def test_the_manifests_kill_and_memory_fields_come_before_the_settings():
    fields = {"oomBumpUpRatio": "2", "oomMinBumpUp": "1Mi", "memoryAggregationIntervalSeconds": 3600}
    document = manifest({"containerName": "*", "memoryAggregationIntervalCount": 2, **fields})
    recommender = Recommender(load_vertical(document, settings={"oom_bump_ratio": 5}))
    recommender.out_of_memory(t_ms=0, request="512Mi")
    assert recommender.recommend().memory.target == 1238659775
    recommender.observe(t_ms=3 * 3_600_000, cpu=1)
    assert recommender.recommend().memory is None


@pytest.mark.parametrize(
    ("update", "actions"),
    [
        ({}, ["evict", "evict"]),
        ({"updateMode": "Auto"}, ["evict", "evict"]),
        ({"updateMode": "Recreate", "minReplicas": 5}, ["wait", "wait"]),
        ({"updateMode": "Off"}, ["keep", "keep"]),
        ({"updateMode": "Initial"}, ["at_creation", "at_creation"]),
        ({"updateMode": "InPlace"}, ["resize", "resize"]),
        (
            {"evictionRequirements": [{"resources": ["cpu"], "changeRequirement": "TargetLowerThanRequests"}]},
            ["keep", "evict"],
        ),
        (
            {
                "evictionRequirements": [
                    {"resources": ["cpu", "memory"], "changeRequirement": "TargetHigherThanRequests"}
                ]
            },
            ["evict", "keep"],
        ),
    ],
)
def test_update_policies(update, actions):
    policy = load_vertical(manifest(updatePolicy=update))
    sizings = [fed(policy).recommend(requests={"cpu": cpu, "memory": "600Mi"}) for cpu in (0.1, 2)]
    assert [policy.update(sizing, age="1h", replicas=4).action for sizing in sizings] == actions


def test_evict_after_oom_seconds():
    policy = load_vertical(manifest(updatePolicy={"evictAfterOOMSeconds": 60}))
    sizings = [fed(policy, memory=None).recommend(requests={"cpu": 0.6}, killed_after=after) for after in (59, 60)]
    assert [policy.update(sizing, age=0, replicas=4).cause for sizing in sizings] == ["quick_oom", "none"]


@pytest.mark.parametrize(
    ("document", "field"),
    [
        (manifest({"containerName": "*", "startupBoost": {}}), "startupBoost"),
        (manifest({"containerName": "*", "maxAlowed": {}}), "maxAlowed"),
        (manifest(recommenders=[{"name": "mine"}]), "recommenders"),
        (with_workload(manifest({"containerName": "ap"}), {"name": "app"}), "no container 'ap'"),
        (with_workload(manifest(name="wbe"), {"name": "app"}), "targetRef: names none"),
        ({"kind": "List", "items": [manifest(), {"kind": "LimitRange"}]}, "LimitRange"),
    ],
)
def test_nothing_is_dropped_in_silence(document, field):
    with pytest.warns(trimtab.PolicyWarning, match=field):
        load_vertical(document)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"minAllowed": {"cpu": 2}, "maxAllowed": {"cpu": 1}}, r"\[0\].minAllowed.cpu: is above maxAllowed.cpu"),
        ({"maxAllowed": {"memory": "1GB"}}, "maxAllowed.memory: expected a Kubernetes quantity"),
        ({"oomBumpUpRatio": 0.5}, "oomBumpUpRatio: must be from 1"),
        ({"controlledResources": "cpu"}, "controlledResources: expected a list"),
        ({"mode": "On"}, "mode: expected one of Auto, Off"),
    ],
)
def test_a_bad_field_is_named(fields, message):
    with pytest.raises(ValueError, match=message):
        load_vertical(manifest({"containerName": "*", **fields}))


def test_a_name_picks_one_of_several(tmp_path):
    path = tmp_path / "both.json"
    path.write_text(json.dumps([manifest(), manifest(name="jobs")]))
    assert load_vertical(path, name="jobs").name == "jobs"
    with pytest.raises(ValueError, match="web, jobs"):
        load_vertical(path)


def test_each_loader_points_to_the_other():
    with pytest.raises(ValueError, match=r"is a VerticalPodAutoscaler.*load_vertical"):
        trimtab.load(EXAMPLE)
    with pytest.raises(ValueError, match=r"trimtab\.load reads"):
        load_vertical(ROOT / "examples" / "policies" / "queue.yaml")


def test_a_field_behind_a_feature_gate_is_warned_of():
    spec = {"resourcePolicy": {"containerPolicies": [{"containerName": "*", "oomBumpUpRatio": "1.5"}]}}
    with pytest.warns(trimtab.PolicyWarning, match="oomBumpUpRatio: needs VPA's feature gate PerVPAConfig"):
        trimtab.load_vertical({"kind": "VerticalPodAutoscaler", "spec": spec})
