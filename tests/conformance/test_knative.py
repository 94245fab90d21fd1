import pytest
import trimtab
from drivers import through_c, through_python, through_rust
from vectors import scenarios

FIGURES = ("stable", "panic", "excess_burst_capacity")


def run_of(scenario):
    policy = trimtab.Policy.from_dict(scenario["manifest"], settings=scenario["settings"])
    return policy, [step["observation"] for step in scenario["steps"]]


@pytest.mark.parametrize("through", [through_python, through_c, through_rust])
def test_every_count_is_knatives_own(through, tmp_path):
    steps = [(scenario["name"], step) for scenario in scenarios("knative") for step in scenario["steps"]]
    answers = through([run_of(scenario) for scenario in scenarios("knative")], tmp_path)
    wrong = [
        (name, step["observation"]["t_ms"], desired)
        for (name, step), (desired, _, _) in zip(steps, answers, strict=True)
        if desired != step["expect"]["desired"]
    ]
    assert (len(steps), wrong) == (27_741, [])


def test_the_averages_are_knatives_own():
    parted = []
    for scenario in scenarios("knative"):
        controller = trimtab.Controller(run_of(scenario)[0])
        for step in scenario["steps"]:
            seen = step["observation"]
            details = controller.step(**seen).proposals[0].details
            recorded = {key: step["expect"][key] for key in FIGURES if key in step["expect"]}
            agree = details.keys() == recorded.keys() and all(
                abs(details[key] - recorded[key]) < 2e-6 for key in recorded
            )
            # With neither requests nor ready pods, Knative heard a 0 in some recordings and nothing in others.
            if not agree and (seen["ready"], *seen["metrics"].values()) == (0, 0):
                parted.append(scenario["name"])
                break
            assert agree, (scenario["name"], seen["t_ms"], details, recorded)
    assert parted == ["initial-014", "sparse-022", *(f"never-00{number}" for number in range(0, 10, 2))]


def test_a_restart_at_any_step_changes_nothing():
    for scenario in (each for each in scenarios("knative") if each["name"].startswith("case-")):
        policy = run_of(scenario)[0]
        controller = trimtab.Controller(policy)
        for step in scenario["steps"]:
            assert controller.step(**step["observation"]).desired == step["expect"]["desired"], scenario["name"]
            controller = trimtab.Controller.restore(policy, controller.snapshot())
