"""CloudWatch alarms, and which policy each invokes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .metrics import Metrics
from .objects import Object
from .properties import Properties

_ACTIONS = {"AlarmActions": "alarm", "OKActions": "ok", "InsufficientDataActions": "insufficient_data"}
_COMPARISONS = {
    "GreaterThanThreshold": "above",
    "GreaterThanOrEqualToThreshold": "at_least",
    "LessThanThreshold": "below",
    "LessThanOrEqualToThreshold": "at_most",
}
_GAPS = {"missing": "missing", "ignore": "ignore", "breaching": "breaching", "notBreaching": "not_breaching"}
_KEYS = """
    AlarmName AlarmArn AlarmDescription AlarmConfigurationUpdatedTimestamp Tags ActionsEnabled AlarmActions OKActions
    InsufficientDataActions StateValue StateReason StateReasonData StateUpdatedTimestamp StateTransitionedTimestamp
    EvaluationState MetricName Namespace Dimensions Unit Statistic ExtendedStatistic Metrics Period EvaluationPeriods
    DatapointsToAlarm Threshold ComparisonOperator TreatMissingData EvaluateLowSampleCountPercentile
"""
FIELDS = {"period": "Period", "periods": "EvaluationPeriods", "datapoints": "DatapointsToAlarm"}


def setting_for(policy: Object) -> str:
    return f"alarm.{policy.name}" if policy.name else "alarm"


class Alarms:
    """A file's alarms, indexed by their names and by the policies that their actions may name."""

    def __init__(self, objects: list[Object]) -> None:
        self._all = [each for each in objects if each.kind == "alarm"]
        self._has_one_policy = sum(each.kind == "policy" for each in objects) == 1
        self._places: dict[str, set[int]] = defaultdict(set)
        for place, alarm in enumerate(self._all):
            actions = [action for key in _ACTIONS for action in alarm.properties.symbols(key)]
            for name in (alarm.name, *actions, *(action.rpartition(":policyName/")[2] for action in actions)):
                self._places[name].add(place)

    def invoking(self, policy: Object) -> Iterator[tuple[Object, str]]:
        """Those that invoke a policy, each with the state in which it does."""
        listed = {entry.symbol("AlarmName") for entry in policy.properties.entries("Alarms")}
        alone = not policy.logical_id and self._has_one_policy
        names = (*listed, *_references(policy), policy.name, policy.properties.symbol("PolicyARN"))
        places = sorted({place for name in names for place in self._places.get(name, ())})
        for alarm in self._all if alone else [self._all[place] for place in places]:
            actions = {state: alarm.properties.symbols(key) for key, state in _ACTIONS.items()}
            states = [state for state, targets in actions.items() if any(_is(policy, target) for target in targets)]
            if not states and (alarm.name in listed or (alone and not any(actions.values()))):
                states = ["alarm"]
            yield from ((alarm.noting(policy.properties.notes), state) for state in states)


def _references(policy: Object) -> tuple[str, str]:
    return f"${{{policy.logical_id}}}", f"${{{policy.logical_id}.Arn}}"


def _is(policy: Object, action: str) -> bool:
    symbol = policy.properties.symbol
    if policy.logical_id:
        return action in _references(policy)
    if symbol("PolicyARN") and action.startswith("arn:"):
        return action == symbol("PolicyARN")
    # An ARN ends in the group's name and the policy's.
    owner, _, name = action.rpartition(":policyName/")
    group = symbol("AutoScalingGroupName") or symbol("ResourceId")
    return name == policy.name and (not owner or not group or owner.endswith(f"/{group}"))


def alarm_keys(alarm: Properties, state: str, metrics: Metrics) -> dict[str, Any]:
    if alarm.has("ThresholdMetricId"):
        raise alarm.error("ThresholdMetricId", "anomaly detection is not supported; the alarm needs a Threshold")
    alarm.known(_KEYS)
    if alarm.symbol("EvaluateLowSampleCountPercentile") == "ignore":
        alarm.warn("EvaluateLowSampleCountPercentile", "not modelled; give no reading where there are too few samples")
    periods = alarm.whole("EvaluationPeriods", least=1)
    if not alarm.has("Metrics"):
        alarm.required("Period")
    missing = alarm.one_of("TreatMissingData", _GAPS, "missing")
    # PutMetricAlarm's reference says so.
    queried = [query.child("MetricStat").child("Metric") for query in alarm.entries("Metrics")]
    if any(each.symbol("Namespace") == "AWS/DynamoDB" for each in (alarm, *queried)):
        if missing != "ignore":
            alarm.unused("TreatMissingData", "alarms on AWS/DynamoDB always keep their state while data is missing")
        missing = "ignore"
    return {
        **metrics.customized(alarm),
        "periods": periods,
        "datapoints": alarm.whole("DatapointsToAlarm", periods, least=1),
        "comparison": alarm.one_of("ComparisonOperator", _COMPARISONS),
        "threshold": alarm.signed("Threshold"),
        "missing": missing,
        "when": None if state == "alarm" else state,
    }
