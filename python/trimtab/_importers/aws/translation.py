"""Puts one workload's objects together as a native document."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._fields import Note
from ...errors import Error
from ..candidate import THE_COUNT, Translation
from . import actions, alarms, group, policies
from .metrics import Metrics
from .objects import APPLICATION, EC2, Object, Workload
from .policies import Defaults, Rule
from .properties import Notes, Properties
from .template import Template, Unknown

# These scale units of capacity, storage or read replicas, beside which the service stays up whatever the count.
_MANAGED = ("dynamodb:", "cassandra:", "kafka:", "comprehend:", "lambda:", "rds:", "neptune:", "elasticache:")
_ALARM = "an object with MetricName, Statistic, Period, EvaluationPeriods, ComparisonOperator and Threshold, or none"


class Translator:
    def __init__(self, workload: Workload, all_alarms: alarms.Alarms, notes: Notes) -> None:
        self.workload, self.alarms, self.notes = workload, all_alarms, notes
        self.settings = Properties(notes.settings, "settings", Template({}, {}), notes)
        self.service = workload.service or self.settings.choice("service", (EC2, APPLICATION), EC2)
        if workload.service is None and "service" not in notes.settings:
            notes.warnings.append(Note("the file is read as EC2 Auto Scaling's; if it is not, set service=application"))
        self.metrics = Metrics()

    def translate(self) -> Translation:
        own, notes = self._group(), self.notes
        least, most = (group.bound(own, self.service, ours) for ours in ("min", "max"))
        native: dict[str, Any] = {"name": self.workload.name or None, "min": least, "max": most}
        defaults, suspended, rules = Defaults(self.service), set[str](), list[Rule]()
        with self._unless_lacking():
            defaults, suspended = group.defaults_of(own, self.service), group.suspended(own)
            for hook in self._created("hook"):
                hook.properties.warn("", group.HOOKS)
            pools = [own.child("WarmPoolConfiguration"), *(pool.properties for pool in self._created("pool"))]
            native["warm_pool"] = next((group.warm_pool(pool) for pool in pools if pool.given), None)
        with self._unless_lacking():
            scheduled = own.entries("ScheduledActions") + [action.properties for action in self._created("action")]
            if scheduled and group.SCHEDULED not in suspended:
                rules.append(actions.schedule(scheduled, self.service, most))
        for policy in self._created("policy"):
            with self._unless_lacking():
                rules += self._rules(policy, defaults, alarms_act=group.DYNAMIC not in suspended)
        if notes.lacks:
            raise Error(_asking_for(notes.lacks))
        if sum(rule.keys.get("mode") == "scale" for rule in rules) > 1:
            raise Error("only one predictive scaling policy may be ForecastAndScale", "Mode")
        if not rules:
            notes.warnings.append(Note("no scaling policy or scheduled action applies, so only the bounds do"))
        if notes.defaults:
            taken = ", ".join(f"{name}={value}" for name, value in notes.defaults.items())
            notes.warnings.append(Note(f"the template's defaults are used; set any that the stack changes: {taken}"))

        is_fine = any(rule.keys.get("period") in ("10s", "20s", "30s") for rule in rules)
        native |= {"interval": "10s" if is_fine else "60s", "aws": {"service": self.service}}
        native |= {direction: {"select": "disabled"} for direction in (group.OUT, group.IN) if direction in suspended}
        native["rules"] = [{rule.kind: rule.keys} for rule in rules] or [{"aws_schedule": {}}]
        for index, rule in enumerate(rules):
            notes.fields |= {f"rules[{index}].{rule.kind}.{ours}": theirs for ours, theirs in rule.fields.items()}
        dimensions = [member.properties.symbol("ScalableDimension") for member in self.workload.members]
        measures = {THE_COUNT: "capacity"} if any(each.startswith(_MANAGED) for each in dimensions) else {}
        return Translation(native, notes.warnings, notes.fields, measures)

    @contextmanager
    def _unless_lacking(self) -> Iterator[None]:
        """A fault may come only from the stand-in for a lacking value, and the request for that says more."""
        try:
            yield
        except ValueError:
            if not self.notes.lacks:
                raise

    def _group(self) -> Properties:
        for found in self.workload.all("group"):
            if not self._exists(found):
                raise Error(
                    f"the template does not create it, as {found.condition} is false; "
                    f"set that condition's parameters, or {found.condition}=true",
                    found.name,
                )
            return found.properties
        return Properties(None, "", self.settings.template, self.notes)

    def _exists(self, member: Object) -> bool:
        if member.condition is None:
            return True
        template = member.properties.template
        template.defaults.clear()
        holds = template.holds(member.condition)
        self.notes.defaults.update(template.defaults)
        if isinstance(holds, Unknown):
            for name in holds.needs:
                self.notes.lacks.setdefault(name, f"which decides whether {member.name} is created")
        elif not holds:
            member.properties.warn("", f"left out, as the condition {member.condition} is false")
        return holds is not False

    def _created(self, kind: str) -> list[Object]:
        return [member for member in self.workload.all(kind) if self._exists(member)]

    def _rules(self, member: Object, defaults: Defaults, *, alarms_act: bool) -> Iterator[Rule]:
        policy = member.properties
        if not policy.flag("Enabled", default=True):
            return policy.warn("", "left out, as it is not enabled")
        kind, configuration = policies.configuration_of(policy)
        if kind == policies.PREDICTIVE:
            yield policies.predictive(policy, configuration, self.metrics)
        elif alarms_act and kind == policies.TRACKING:
            yield policies.tracking(policy, configuration, defaults, self.metrics)
        elif alarms_act:
            invoking = self._alarms(member)
            rule = policies.adjusting(kind, policy, configuration, defaults)
            for alarm, state in invoking:
                fields = {ours: alarm.at(theirs) for ours, theirs in alarms.FIELDS.items()}
                yield Rule(rule.kind, alarms.alarm_keys(alarm, state, self.metrics) | rule.keys, fields | rule.fields)
        return None

    def _alarms(self, policy: Object) -> list[tuple[Properties, str]]:
        setting = alarms.setting_for(policy)
        if setting in self.notes.settings:
            given = self.notes.settings[setting]
            if given in (None, "none"):
                return []
            each = given if isinstance(given, list) else [given]
            apart = Notes({}, self.notes.warnings, self.notes.lacks)
            return [
                (Properties(alarm, f"settings.{setting}", self.settings.template, apart), "alarm") for alarm in each
            ]
        found = list(self.alarms.invoking(policy))
        if not found:
            names = " and ".join(entry.symbol("AlarmName") for entry in policy.properties.entries("Alarms"))
            self.notes.lacks[setting] = f"the alarm {names or 'that invokes the policy'}: {_ALARM}"
        created = [(alarm.properties, state) for alarm, state in found if self._exists(alarm)]
        acting = [(alarm, state) for alarm, state in created if alarm.flag("ActionsEnabled", default=True)]
        for alarm in {alarm.path: alarm for alarm, state in created if (alarm, state) not in acting}.values():
            alarm.warn("", "left out, as its actions are not enabled")
        return acting


def _asking_for(lacks: dict[str, str]) -> str:
    needs = "; ".join(f"{name} ({why})" for name, why in lacks.items())
    first = next(iter(lacks))
    example = "'{...}'" if first.startswith("alarm") else "VALUE"
    return (
        f'the file lacks: {needs}. Give each as a setting: --setting {first}={example}, or settings={{"{first}": ...}}'
    )
