"""The forms that AWS's configurations come in, and what is said of those that are incomplete or wrong."""

import json
import re
from pathlib import Path

import pytest
import trimtab
from aws_objects import (
    GROUP,
    TARGET,
    alarm,
    application_step,
    ec2_step,
    group,
    imported,
    predictive,
    simple,
    target,
    tracking,
)
from trimtab._cli import main
from trimtab._documents import read_documents

pytestmark = pytest.mark.filterwarnings("ignore::trimtab.PolicyWarning")

TEMPLATE = """
Parameters:
  Stage: {Type: String, Default: test}
  Most: {Type: Number}
  Least: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /shop/least}
Mappings:
  Stages: {test: {Threshold: 80}, live: {Threshold: '60'}}
Conditions:
  IsLive: !And [!Equals [!Ref Stage, live], !Not [!Equals [!Ref Most, 0]]]
Resources:
  Queue: {Type: AWS::SQS::Queue}
  Workers:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties:
      MinCapacity: !Ref Least
      MaxCapacity: !Ref Most
      ResourceId: !Sub service/${AWS::StackName}/workers
      ScalableDimension: ecs:service:DesiredCount
  Out:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Properties:
      ResourceId: !Join [/, [service, !Ref 'AWS::StackName', workers]]
      ScalableDimension: ecs:service:DesiredCount
      StepScalingPolicyConfiguration:
        AdjustmentType: ChangeInCapacity
        Cooldown: !If [IsLive, 30, !Ref 'AWS::NoValue']
        StepAdjustments:
          - {MetricIntervalLowerBound: '0', ScalingAdjustment: !ImportValue step}
  Busy:
    Type: AWS::CloudWatch::Alarm
    Properties:
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt Queue.QueueName}]
      Statistic: Maximum
      Period: '60'
      EvaluationPeriods: '1'
      ComparisonOperator: GreaterThanThreshold
      Threshold: !FindInMap [Stages, !Ref Stage, Threshold]
      AlarmActions: [!Ref Out, !ImportValue topic]
  Track:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: IsLive
    Properties:
      ScalingTargetId: !Ref Workers
      PolicyType: TargetTrackingScaling
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: 50
        PredefinedMetricSpecification: {PredefinedMetricType: ECSServiceAverageCPUUtilization}
"""
STEP = "Out.StepScalingPolicyConfiguration.StepAdjustments[0].ScalingAdjustment"
SUPPLIED = {"Least": 1, "Most": 9, STEP: 2}
BOUNDS = {"min": 1, "max": 9}


@pytest.fixture
def template(tmp_path):
    (tmp_path / "stack.yaml").write_text(TEMPLATE)
    return tmp_path / "stack.yaml"


def rules(policy):
    return [keys for rule in policy.to_dict()["rules"] for keys in rule.values()]


def test_one_message_asks_for_every_value_that_a_template_leaves_open(template):
    with pytest.raises(ValueError, match="lacks") as refusal:
        trimtab.load(template)
    for wanted in (
        "Least (for Workers.MinCapacity)",
        "Most (for Workers.MaxCapacity)",
        f"{STEP} (",
        "--setting Least=",
    ):
        assert wanted in str(refusal.value)


def test_parameters_conditions_and_mappings_are_worked_out(template):
    test = trimtab.load(template, settings=SUPPLIED)
    assert (test.kind, test.name, test.min, test.max) == ("aws", "Workers", 1, 9)
    assert [(rule["threshold"], rule["cooldown"], rule["steps"]) for rule in rules(test)] == [
        (80, "5m", [{"lower": 0, "by": 2}])
    ]
    assert "Track: left out, as the condition IsLive is false" in test.warnings
    assert test.warnings[-1].endswith("Stage=test")
    live = trimtab.load(template, settings={**SUPPLIED, "Stage": "live"})
    assert [rule.get("threshold", rule.get("value")) for rule in rules(live)] == [60, 50]


def test_the_command_line_takes_the_same_settings(template, capsys):
    assert main(["export", str(template), "--format=json"]) == 2
    assert "Most (for Workers.MaxCapacity)" in capsys.readouterr().err
    assert main(["export", str(template), "--format=json", *(f"--setting={k}={v}" for k, v in SUPPLIED.items())]) == 0
    exported = trimtab.Policy.from_dict(json.loads(capsys.readouterr().out))
    assert exported == trimtab.load(template, settings=SUPPLIED)


def test_a_placeholder_is_asked_for_and_never_guessed():
    alone = {
        "TargetValue": "${TARGET}",
        "PredefinedMetricSpecification": {"PredefinedMetricType": "ASGAverageNetworkIn"},
    }
    with pytest.raises(ValueError, match="lacks: TargetValue "):
        imported(alone, settings=BOUNDS)
    assert rules(imported(alone, settings={**BOUNDS, "TargetValue": 7}))[0]["value"] == 7
    with pytest.raises(ValueError, match=r"lacks: settings\.alarm\.p\.Threshold "):
        imported(group(), simple("p", 1), settings={"alarm.p": alarm("p", threshold={"Ref": "Busy"})})


def test_a_circular_template_is_refused():
    resource = {
        "Type": "AWS::AutoScaling::AutoScalingGroup",
        "Condition": "A",
        "Properties": {"MinSize": 1, "MaxSize": 2},
    }
    with pytest.raises(ValueError, match="circular"):
        trimtab.Policy.from_dict({"Conditions": {"A": {"Fn::Not": [{"Condition": "A"}]}}, "Resources": {"G": resource}})


def test_a_template_without_scaling_says_so():
    with pytest.raises(ValueError, match=r"^found no Auto Scaling group.*Plan \(AWS::AutoScalingPlans"):
        trimtab.Policy.from_dict({"Resources": {"Plan": {"Type": "AWS::AutoScalingPlans::ScalingPlan"}}})


def test_a_policy_alone_asks_for_its_bounds_and_its_alarm():
    with pytest.raises(ValueError, match=r"min \(the group's MinSize\); max .*; alarm\.out \(the alarm that invokes"):
        imported(simple("out", 1))
    supplied = imported(simple("out", 1), settings={**BOUNDS, "alarm.out": alarm("out")})
    assert supplied == imported(group(1, 9), simple("out", 1), alarm("out"))
    assert imported(simple("out", 1), settings={**BOUNDS, "alarm.out": "none"}).metrics == ()


@pytest.mark.parametrize(
    ("metric", "more", "settings", "service", "cooldown"),
    [
        ("ASGAverageCPUUtilization", {}, {}, "ec2", None),
        ("ECSServiceAverageCPUUtilization", {}, {}, "application", "5m"),
        ("DynamoDBReadCapacityUtilization", {}, {}, "application", "0s"),
        ("ALBRequestCountPerTarget", {"ScaleOutCooldown": 30}, {}, "application", "30s"),
        ("ALBRequestCountPerTarget", {}, {"service": "application"}, "application", "5m"),
    ],
)
def test_a_configuration_alone_tells_its_service(metric, more, settings, service, cooldown):
    alone = {"TargetValue": 50, "PredefinedMetricSpecification": {"PredefinedMetricType": metric}, **more}
    policy = imported(alone, settings={**BOUNDS, **settings})
    assert (policy.to_dict()["aws"]["service"], rules(policy)[0].get("cooldown")) == (service, cooldown)
    assert policy.metrics == (metric,)


def test_described_groups_keep_their_own_policies_and_alarms():
    def described(name, threshold):
        arn = f"arn:aws:autoscaling:::scalingPolicy:1:autoScalingGroupName/{name}:policyName/out"
        policy = simple("out", 1, AutoScalingGroupName=name, StepAdjustments=[], Enabled=True)
        return {"ScalingPolicies": [policy]}, {"MetricAlarms": [alarm("out", threshold=threshold, AlarmActions=[arn])]}

    objects = (*described("a", 10), *described("b", 20), group())
    with pytest.raises(ValueError, match=r"2 policies.*: a, b"):
        imported(*objects)
    assert [rule["threshold"] for rule in rules(imported(*objects, name="b", settings=BOUNDS))] == [20]


def test_metrics_that_differ_get_different_names():
    def queue(name):
        return alarm("out", MetricName="Depth", Dimensions=[{"Name": "QueueName", "Value": name}])

    slow = alarm("out", MetricName="Latency", Statistic=None, ExtendedStatistic="p99")
    policy = imported(group(), simple("out", 1), queue("a"), queue("b"), queue("a"), slow)
    assert policy.metrics == ("Depth", "Depth_2", "Latency.p99")


@pytest.mark.parametrize(
    ("top", "resources", "unread"),
    [
        ({"Transform": "Count"}, {}, ["the macro Count"]),
        ({"Transform": ["AWS::LanguageExtensions", {"Name": "AWS::Include"}]}, {}, ["the macro AWS::Include"]),
        ({"Transform": "AWS::Serverless-2016-10-31"}, {}, []),
        ({}, {"Inner": {"Type": "AWS::CloudFormation::Stack"}}, ["Inner (AWS::CloudFormation::Stack)"]),
        ({}, {"Table": {"Type": "AWS::DynamoDB::GlobalTable"}}, ["Table (AWS::DynamoDB::GlobalTable)"]),
    ],
)
def test_parts_of_a_template_that_are_not_read_are_announced(template, top, resources, unread):
    (document,) = read_documents(template)
    whole = {**document, **top, "Resources": {**document["Resources"], **resources}}
    warnings = trimtab.Policy.from_dict(whole, settings=SUPPLIED).warnings
    assert [warning.partition(": not read")[0] for warning in warnings if ": not read" in warning] == unread


MATH = [
    {"Id": "m", "ReturnData": False, "MetricStat": {"Metric": {"MetricName": "Depth"}, "Stat": "Sum", "Period": 300}},
    {"Id": "each", "Expression": "m / 2"},
]


@pytest.mark.parametrize(
    ("objects", "warning"),
    [
        ([tracking()], "cpu: target tracking is a model"),
        ([predictive()], "ahead: predictive scaling is a model"),
        ([simple("p", 1, Enabled=False)], "p: left out, as it is not enabled"),
        ([simple("p", 1), alarm("p", ActionsEnabled=False)], "p-alarm: left out, as its actions are not enabled"),
        ([simple("p", 1, Coldown=5), alarm("p")], "p.Coldown: unknown field"),
        ([ec2_step("p", (0, None, 1), Cooldown=5), alarm("p")], "p.Cooldown: ignored"),
        ([simple("p", 1), alarm("p", Metrics=MATH, Period=None)], "supply its result as the metric 'each'"),
        ([{"LifecycleHooks": [GROUP]}], "lifecycle hooks are not modelled"),
        ([{**GROUP, "Recurrence": "0 8 * * *", "MinSize": 200}], "more than the maximum ever is, 100"),
        ([tracking(EstimatedInstanceWarmup=5)], "Configuration.EstimatedInstanceWarmup: unknown field"),
    ],
)
def test_what_is_not_modelled_is_announced(objects, warning):
    assert any(warning in given for given in imported(group(), *objects).warnings)


def test_an_exact_translation_has_no_warning():
    assert imported(target(), application_step("p", (0, None, 1)), alarm("p")).warnings == ()


def stepped(*rows):
    return [group(), ec2_step("p", *rows), alarm("p")]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        (stepped((0, 20, 1), (10, None, 2)), "p.StepAdjustments[0]: overlaps another step"),
        (stepped((0, 5, 1), (10, None, 2)), "p.StepAdjustments[0].MetricIntervalUpperBound: leaves a gap"),
        (stepped((0, 5, 1)), "p.StepAdjustments[0].MetricIntervalUpperBound: leaves a gap"),
        (stepped((-5, 0, 1)), "p.StepAdjustments[0].MetricIntervalLowerBound: leaves a gap"),
        (stepped((5, 5, 1)), "p.StepAdjustments[0].MetricIntervalUpperBound: must be above the lower bound"),
        (stepped((None, None, 1)), "p.StepAdjustments[0]: needs a bound"),
        (stepped((0, None, 1.5)), "p.StepAdjustments[0].ScalingAdjustment: must be a whole number"),
        (stepped(), "p.StepAdjustments: must number from 1 to 20"),
        ([group(5, 2)], "web.MinSize: must not be above max"),
        ([group(), simple("p", 1), alarm("p", Period=45)], "p-alarm.Period: must be 10, 20 or 30 seconds"),
        ([group(), simple("p", 1), alarm("p", DatapointsToAlarm=2)], "p-alarm.DatapointsToAlarm: must be from 1"),
        ([group(), simple("p", 1), alarm("p", ThresholdMetricId="band")], "anomaly detection is not supported"),
        ([group(), tracking(value=0)], "cpu.TargetTrackingConfiguration.TargetValue: must be a finite number above 0"),
        ([group(), predictive(MaxCapacityBreachBehavior="IncreaseMaxCapacity")], "MaxCapacityBuffer: is required"),
        ([group(), predictive(), predictive()], "only one predictive scaling policy"),
        ([group(), {**GROUP, "Recurrence": "0 0 30 2 *", "MinSize": 1}], "Recurrence: names a date that does not"),
        ([group(), {**GROUP, "Recurrence": "0 0 * * *", "MinSize": 1, "TimeZone": "Mars"}], "TimeZone: unknown time"),
        ([group(), {**GROUP, "ScheduledActionName": "a", "StartTime": "soon"}], "a.StartTime: expected a time"),
        ([target(), {**TARGET, "Schedule": "0 8 * * *", "ScalableTargetAction": {}}], "Schedule: expected cron(...)"),
    ],
)
def test_faults_are_named_in_awss_words(objects, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        imported(*objects)


def test_a_value_of_any_wrong_type_gives_a_message(template):
    def places(value):
        for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    (stack,) = read_documents(template)
    described = {**group(), "ScalingPolicies": [tracking(), predictive(), simple("p", 1)]}
    described |= {"MetricAlarms": [alarm("p", Metrics=json.loads(json.dumps(MATH)))]}
    refused = 0
    for document, settings in ((stack, {**SUPPLIED, "Stage": "live"}), (described, None)):
        for holder, key in list(places(document)):
            kept = holder[key]
            for holder[key] in (None, "x", -1.5, True, [], [[1]], {"Fn::If": 1}, {"Ref": [1]}):
                try:
                    trimtab.Policy.from_dict(document, settings=settings)
                except ValueError:
                    refused += 1
            holder[key] = kept
    assert refused > 100


@pytest.mark.parametrize(("namespace", "missing"), [("AWS/DynamoDB", "ignore"), ("AWS/ECS", "breaching")])
def test_dynamodbs_alarms_ignore_missing_data(namespace, missing):
    (template,) = read_documents(Path(__file__).parents[1] / "cases/files/aws-step-never-fires.yaml")
    template["Resources"]["Busy"]["Properties"] |= {"Namespace": namespace, "TreatMissingData": "breaching"}
    assert trimtab.Policy.from_dict(template).to_dict()["rules"][0]["aws_step"]["missing"] == missing
