"""The plain manifests, the rights that they give, and the image."""

import json
import os
import re
import shutil
import subprocess

import pytest
from daemon.rig import TRIMTABD
from histories import example_policies
from kubernetes.rig import reference
from kubernetes.testbed import API_PORT, HOST
from programs import ROOT, output_of
from written_autoscalers import written

MANIFESTS = ROOT / "deploy" / "kubernetes"


def may(namespace, account, *action):
    return namespace.may(f"system:serviceaccount:{account.name}:trimtab", *action)


def test_the_manifest_for_all_namespaces(namespaces):
    home, shop = namespaces("trimtab"), namespaces()
    # Its pods must pass the strictest Pod Security Standard.
    home.kubectl("label", "namespace", "trimtab", "pod-security.kubernetes.io/enforce=restricted")
    home.kubectl("apply", "-f", MANIFESTS / "cluster.yaml")
    home.kubectl("rollout", "status", "deployment/trimtab", "--timeout=120s")
    home.log_in()
    home.start()
    shop.scaled("web", 30)
    assert may(shop, home, "patch", "deployments", "scale")
    # It writes the end of a hold into the annotation.
    assert may(shop, home, "patch", "autoscalers")
    refused = [("get", "secrets"), ("get", "configmaps"), ("get", "deployments"), ("patch", "deployments")]
    refused += [("create", "pods"), ("create", "autoscalers"), ("delete", "autoscalers"), ("patch", "leases")]
    assert [action for action in refused if may(shop, home, *action) or may(home, home, *action)] == []


def test_the_manifest_for_one_namespace(here, namespaces):
    other = namespaces()
    here.kubectl("apply", "-f", MANIFESTS / "namespace.yaml")
    here.log_in()
    here.start()
    other.autoscaler("web")
    here.scaled("web", 30)
    assert other.status("web") == {}
    assert not may(other, here, "get", "deployments", "scale")


def test_without_a_configuration_it_leads_in_its_contexts_namespace_and_serves_nothing(here):
    here.testbed.write_kubeconfig(here.kubeconfig, here.testbed.token, here.name)
    daemon = here.start([TRIMTABD, "run", "--kubernetes"])
    here.scaled("web", 30)
    assert here.get("Lease", "trimtabd")["spec"]["holderIdentity"]
    assert f"pid={daemon.process.pid}," not in output_of("ss", "--listening", "--tcp", "--processes")
    daemon.stop()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("scope: shop", "line 1: scope: expected one of cluster, namespace"),
        ("lease: ../x", "line 1: lease: must be a name"),
        ("\ufefflease: a\r\nlease_duration: 1500ms\r\n", "line 2: lease_duration: must be whole seconds"),
        ("prometheus:\n  main: {url: localhost}", "line 2: prometheus.main.url: must be like"),
        ("prometheus:\n  main: {url: 'http://a', namespaces: [team-*]}", "main.namespaces: must be whole names"),
        ("expose: status", "line 1: expose: expected one of metrics, all"),
        ("scope: cluster", "no cluster was found"),
    ],
)
def test_it_says_why_it_cannot_start(testbed, tmp_path, text, words):
    (tmp_path / "config.yaml").write_text(text)
    command, environment = (
        [TRIMTABD, "run", "--kubernetes", tmp_path / "config.yaml"],
        testbed.environment(tmp_path / "none"),
    )
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 2
    assert words in done.stderr


def test_the_guides_autoscalers_are_accepted(here, site):
    here.install(prometheus={"default": {"url": site.url()}})
    here.start()
    pages = "".join(path.read_text() for path in (ROOT / "docs").rglob("*.md"))
    manifests = re.findall(r"^```yaml\n(apiVersion: trimtab.dev/.*?)^```", pages, re.MULTILINE | re.DOTALL)
    assert manifests
    for manifest in manifests:
        own = manifest.replace("namespace: shop}", f"namespace: {here.name}}}", 1)
        name = here.kubectl("apply", "-o", "name", "-f", "-", stdin=own).strip().partition("/")[2]
        here.condition(name, "Accepted", "Valid")


def test_every_autoscaler_that_the_workbench_writes_is_accepted(here, site):
    here.install(prometheus={"default": {"url": site.url()}})
    here.start()
    for name, text in written().items():
        manifest = re.sub(r"(?m)^metadata:\n(  .*\n)+", f"metadata: {{name: {name}}}\n", text)
        here.kubectl("apply", "-f", "-", stdin=manifest)
        here.condition(name, "Accepted", "Valid")


def test_the_schema_takes_every_example_policy_as_it_is_typed_and_as_it_is_exported(here):
    def apply(policy):
        spec = {"scaleTargetRef": reference("web"), "policy": policy}
        manifest = {"apiVersion": "trimtab.dev/v1alpha1", "kind": "Autoscaler", "metadata": {"name": "w"}, "spec": spec}
        return here.testbed.call("POST", here.path("Autoscaler") + "?dryRun=All", manifest)["spec"]["policy"]

    policies = example_policies().values()
    typed = [each._origin.document for each in policies if each.kind == "native"]
    odd = {"max": "40", "interval": 1.5, "name": 7, "rules": [{"schedule": {"min": "1.5x"}}, {"total": {"metrc": 1}}]}
    for policy in [*typed, *(each.to_dict() for each in policies), odd]:
        assert apply(policy) == policy
    for field, policy in [
        ("max", {"max": "banana"}),
        ("max", {"min": 1}),
        ("min", {"max": 9, "min": -1}),
        ("down.window", {"max": 9, "down": {"window": "soon"}}),
        ("up.select", {"max": 9, "up": {"select": "Max"}}),
        ("rules[0]", {"max": 9, "rules": [{"total": {}, "target": {}}]}),
        ("rules[0].slo.budget", {"max": 9, "rules": [{"slo": {"budget": 99}}]}),
    ]:
        with pytest.raises(OSError, match=f"422 .*is invalid: .?spec.policy.{re.escape(field)}: "):
            apply(policy)


def test_the_image_scales_a_deployment_as_a_pod_would(here):
    layout, bundle = here.folder / "layout", here.folder / "bundle"
    shutil.unpack_archive(ROOT / "build" / "trimtabd-image.tar", layout)
    tag = output_of("umoci", "list", "--layout", layout).strip()
    output_of("umoci", "unpack", "--rootless", "--image", f"{layout}:{tag}", bundle)
    process, root = json.loads((bundle / "config.json").read_text())["process"], bundle / "rootfs"
    assert process["user"]["uid"] == 65532

    here.install()
    (container,) = here.get("Deployment", "trimtab")["spec"]["template"]["spec"]["containers"]
    assert container["image"].endswith(f":{tag}")
    account = "var/run/secrets/kubernetes.io/serviceaccount"
    files = {f"{account}/token": here.token, f"{account}/namespace": here.name, "dev/urandom": ""}
    files |= {
        f"{account}/ca.crt": here.testbed.certificate.read_text(),
        "etc/trimtab/trimtabd.yaml": here.config.read_text(),
    }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    enter = 'mount --bind /dev/urandom "$0/dev/urandom" && exec unshare --map-user=65532 --root="$0" "$@"'
    environment = {
        "PATH": os.environ["PATH"],
        "KUBERNETES_SERVICE_HOST": HOST,
        "KUBERNETES_SERVICE_PORT": str(API_PORT),
    }
    command = ["unshare", "--mount", "sh", "-c", enter, root, process["args"][0], *container["args"]]
    daemon = here.start(command, environment | {"KUBECONFIG": "/none"})
    here.scaled("web", 30)
    assert daemon.get(container["livenessProbe"]["httpGet"]["path"]) == "ok\n"
    daemon.stop()
