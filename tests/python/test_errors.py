"""`trimtab.Error` says what was refused and where, in fields that a program can branch on."""

import pickle
from typing import get_args

import pytest
import trimtab
from trimtab._cli import main
from trimtab.errors import Code

TOTAL = "max: 9\nrules:\n  - total: {metric: jobs, per_replica: 30}\n"
CPU = "max: 9\nmin: 0\nrules:\n  - target: {metric: cpu, value: 0.6}\n"
HPA = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\nspec: {maxReplicas: 5%s}\n"
FILES = [
    (TOTAL.replace("30", "-1"), "invalid", "rules[0].total.per_replica", 3),
    (TOTAL.replace("metric", "metrc"), "invalid", "rules[0].total.metrc", 3),
    (HPA % ", minReplicas: 6", "invalid", "spec.minReplicas", None),
    (TOTAL + "name: [", "syntax", None, 5),
    (TOTAL + "max: 3\n", "syntax", None, 4),
    (TOTAL.replace("9", '"{{ .Values.max }}"'), "unsupported", None, 1),
    ("a: " + "[" * 200 + "]" * 200, "too-large", None, 1),
    ("apiVersion: v1\nkind: Service\n", "no-policy", None, None),
    (CPU, "cannot-wake", "min", 2),
    (HPA % ", minReplicas: 0", "cannot-wake", "spec.minReplicas", None),
]


def refusal(call, *arguments, **options):
    with pytest.raises(trimtab.Error) as caught:
        call(*arguments, **options)
    return caught.value


@pytest.fixture
def policy():
    return trimtab.Policy.from_dict({"max": 9, "rules": [{"total": {"metric": "jobs", "per_replica": 30}}]})


@pytest.mark.parametrize(("text", "code", "field", "line"), FILES)
def test_a_refused_file_gives_its_code_field_and_line(tmp_path, text, code, field, line):
    (path := tmp_path / "policy.yaml").write_text(text)
    error = refusal(trimtab.load, path)
    assert (error.code, error.field, error.line, error.source) == (code, field, line, str(path))
    assert code in get_args(Code)


def test_it_is_a_value_error_that_survives_a_pickle():
    error = trimtab.Error("is required", "max", code="syntax", line=7, source="a.yaml")
    copy = pickle.loads(pickle.dumps(error))
    assert isinstance(copy, ValueError)
    assert (vars(copy), str(copy)) == (vars(error), "a.yaml: line 7: max: is required")


def test_the_extension_raises_it_too(policy):
    assert refusal(trimtab.Controller(policy).step, t_ms=0, replicas=-1).field == "replicas"
    assert refusal(trimtab.Policy.from_bytes, policy.to_bytes()[:-1]).code == "damaged"
    assert refusal(trimtab.VerticalPolicy, settings={"cpu_min": 2, "cpu_max": 1}).field == "cpu_min"


def test_the_workbench_names_the_option(policy):
    assert refusal(trimtab.simulate, policy, "scenario:steady", capacity=10, startup="soon").field == "startup"
    assert refusal(trimtab.sweep, policy, "scenario:steady", {"max": [-1]}, capacity=10).field == "max"


def test_a_warnings_finding_does_not_depend_on_its_words(tmp_path, capsys):
    (path := tmp_path / "keda.yaml").write_text(
        "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: web}\nspec:\n  triggers:\n"
        "    - {type: aws-sqs-queue, name: ignored, metadata: {queueLength: '5', scaleOnInFlight: 'true'}}\n"
    )
    main(["check", str(path)])
    printed = capsys.readouterr().out
    assert "note not-modelled" in printed
    assert "ignored-field" not in printed
