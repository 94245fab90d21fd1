"""The `Autoscaler` object that `trimtabd` reads in a cluster."""

from collections.abc import Mapping
from typing import Any


def autoscaler(
    name: str,
    namespace: str | None,
    target_ref: Mapping[str, Any],
    policy: Mapping[str, Any],
    metrics: Mapping[str, Any],
    mode: str,
) -> dict[str, Any]:
    """`policy` is a native document, and `metrics` has a source for each of its metrics."""
    return {
        "apiVersion": "trimtab.dev/v1alpha1",
        "kind": "Autoscaler",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {"scaleTargetRef": dict(target_ref), "mode": mode, "policy": dict(policy), "metrics": dict(metrics)},
    }
