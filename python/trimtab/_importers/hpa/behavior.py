"""An HPA's `behavior` and its cluster's flags as settings of the pipeline."""

from collections.abc import Mapping
from typing import Any

from ..._durations import format_ms, to_ms
from ..._fields import Fields
from ..._kubernetes.quantities import parse_quantity

# The controller manager's flags, and their defaults.
SETTINGS: Mapping[str, Any] = {
    "kubernetes": "1.37",
    "downscale_stabilization_s": 300,
    "tolerance": 0.1,
    "cpu_initialization_period_s": 300,
    "initial_readiness_delay_s": 30,
    "sync_period_s": 15,
}
FIELDS = {"up.limits": "scaleUp.policies", "down.limits": "scaleDown.policies"}

_SELECT = {"Max": "loosest", "Min": "strictest", "Disabled": "disabled"}
_DEFAULT_LIMITS = {
    "scaleUp": [{"replicas": 4, "per": "15s"}, {"percent": 100, "per": "15s"}],
    "scaleDown": [{"percent": 100, "per": "15s"}],
}
# Scale to zero was reworked in 1.36.
_ZERO_RULES = {**{f"1.{minor}": "1.34" for minor in range(23, 36)}, "1.36": "1.37", "1.37": "1.37"}


def pipeline(behavior: Fields, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The native keys `interval`, `kubernetes`, `up` and `down`."""
    flags = Fields({**SETTINGS, **{key: value for key, value in settings.items() if value is not None}}, "settings")
    tolerance = flags.get("tolerance")
    if isinstance(tolerance, bool) or not isinstance(tolerance, int | float) or not 0 <= tolerance < 1e300:
        raise flags.error("tolerance", f"expected a number, 0 or more, got {tolerance!r}")

    def duration(key: str) -> str:
        return format_ms(to_ms(flags.get(key), flags.at(key)))

    up: dict[str, Any] = {"tolerance": tolerance}
    down: dict[str, Any] = {"tolerance": tolerance, "window": duration("downscale_stabilization_s")}
    if behavior.given:
        behavior.only("scaleUp", "scaleDown")
        up |= _direction(behavior, "scaleUp")
        down |= _direction(behavior, "scaleDown")
    kubernetes = {
        "version": _ZERO_RULES[flags.choice("kubernetes", _ZERO_RULES)],
        "behavior": behavior.given,
        "cpu_initialization": duration("cpu_initialization_period_s"),
        "readiness_delay": duration("initial_readiness_delay_s"),
    }
    return {"interval": duration("sync_period_s"), "kubernetes": kubernetes, "up": up, "down": down}


def _direction(behavior: Fields, name: str) -> dict[str, Any]:
    rules = behavior.child(name).only("stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance")
    limits = [_limit(policy) for policy in rules.children("policies")]
    if rules.has("policies") and not limits:
        raise rules.error("policies", "must not be empty; leave it out for the defaults")
    direction: dict[str, Any] = {
        "select": _SELECT[rules.choice("selectPolicy", _SELECT, "Max")],
        "limits": limits or _DEFAULT_LIMITS[name],
    }
    if rules.has("stabilizationWindowSeconds"):
        direction["window"] = f"{rules.whole('stabilizationWindowSeconds', most=3600)}s"
    if rules.has("tolerance"):
        direction["tolerance"] = _tolerance(rules)
    return direction


def _limit(policy: Fields) -> dict[str, Any]:
    policy.only("type", "value", "periodSeconds")
    unit = "replicas" if policy.choice("type", ("Pods", "Percent")) == "Pods" else "percent"
    return {unit: policy.whole("value", least=1), "per": f"{policy.whole('periodSeconds', least=1, most=1800)}s"}


def _tolerance(rules: Fields) -> float:
    """The double that Kubernetes gets: whole digits times a power of 1000, so 0.7 is 700 * 0.001."""
    quantity = parse_quantity(rules.get("tolerance"), rules.at("tolerance"))
    if quantity < 0:
        raise rules.error("tolerance", "must not be negative")
    scale = next(scale for scale in (1, 10**3, 10**6, 10**9) if (quantity * scale).denominator == 1)
    return float(quantity * scale) * (1 / scale)
