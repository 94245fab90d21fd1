import copy

import pytest
import trimtab
from drivers import through_c, through_python, through_rust
from vectors import DEFECTS, expected, policy_of, scenarios, sound_scenarios


def run_of(scenario):
    return policy_of(scenario), [step["observation"] for step in scenario["steps"]]


def family(prefix):
    return [scenario for scenario in scenarios() if scenario["name"].startswith(prefix)]


@pytest.mark.parametrize("through", [through_python, through_c, through_rust])
def test_every_decision_and_condition_is_kubernetes_own(through, tmp_path):
    steps = [(scenario["name"], step) for scenario in sound_scenarios() for step in scenario["steps"]]
    answers = through([run_of(scenario) for scenario in sound_scenarios()], tmp_path)
    wrong = [
        (name, step["observation"]["t_ms"], answer)
        for (name, step), answer in zip(steps, answers, strict=True)
        if (answer[0], answer[2]) != expected(step)
    ]
    assert (len(steps), wrong) == (5672, [])


@pytest.mark.parametrize("through", [through_c, through_rust])
def test_the_languages_agree_where_kubernetes_has_defects(through, tmp_path):
    runs = [run_of(scenario) for scenario in family(DEFECTS)]
    assert through(runs, tmp_path) == through_python(runs, tmp_path)


def test_an_overflow_saturates_where_kubernetes_shrinks():
    answers = through_python([run_of(scenario) for scenario in family("overflow/")], None)
    recorded = [step["expect"]["desired"] for scenario in family("overflow/") for step in scenario["steps"]]
    more = [desired - theirs for (desired, _, _), theirs in zip(answers, recorded, strict=True)]
    assert min(more) == 0 < max(more)


@pytest.mark.parametrize("scenario", family("negative/"), ids=lambda scenario: scenario["name"])
def test_a_negative_reading_is_missing(scenario):
    policy, observations = run_of(scenario)
    blanked = copy.deepcopy(observations)
    for reading in (reading for seen in blanked for reading in seen["metrics"] if reading):
        if "per_pod" in reading:
            reading["per_pod"] = [None if (value or 0) < 0 else value for value in reading["per_pod"]]
        elif reading["value"] < 0:
            reading["value"] = None
    assert blanked != observations
    assert through_python([(policy, observations)], None) == through_python([(policy, blanked)], None)


def test_the_default_history_is_exact_for_every_recording():
    for scenario in scenarios():
        policy, observations = run_of(scenario)
        controller = trimtab.Controller(policy)
        assert not any("history_merged" in controller.step(**seen).alerts for seen in observations), scenario["name"]


def test_the_pipeline_compiled_for_one_metric_decides_as_the_general_one():
    for scenario in scenarios():
        policy, observations = run_of(scenario)
        # This key only states a default, but no manifest gives it.
        general = trimtab.Controller(trimtab.Policy.from_dict({**policy.to_dict(), "history": "expire"}))
        special = trimtab.Controller(policy)
        for seen in observations:
            assert (special.step(**seen), special.snapshot()) == (general.step(**seen), general.snapshot())
