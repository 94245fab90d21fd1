import pickle

import decoder
import pytest
import trimtab
from histories import example_policies, unruly_run
from loop import Host, policy

EXAMPLES = example_policies()
JOBS = {"total": {"metric": "jobs", "per_replica": 1}}


def last_snapshot(example):
    *_, (controller, _) = unruly_run(example, seed=4, steps=100)
    return controller.snapshot()


def busy_host(*rules, **top):
    host = Host(policy(*rules or [JOBS], **top), 10)
    host.counts(30, {"jobs": 10})
    return host


def steps_until_it_shrinks(controller, from_ms):
    decisions = (controller.step(t_ms=from_ms + 15_000 * n, replicas=10, metrics={"jobs": 1}) for n in range(100))
    return next(n for n, decision in enumerate(decisions) if decision.desired < 10)


@pytest.mark.parametrize("name", EXAMPLES)
def test_restoring_at_any_step_changes_no_later_decision(name):
    example = EXAMPLES[name]
    unbroken, restored = trimtab.Controller(example), trimtab.Controller(example)
    for controller, seen in unruly_run(example, seed=3, steps=600):
        restored = trimtab.Controller.restore(example, restored.snapshot())
        assert restored.snapshot() == controller.snapshot()
        ours, theirs = restored.step(**seen), unbroken.step(**seen)
        assert (ours, ours.explain()) == (theirs, theirs.explain())


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("form", ["policy", "snapshot"])
def test_every_truncation_and_flipped_bit_is_refused(name, form):
    example = EXAMPLES[name]
    stored = example.to_bytes() if form == "policy" else last_snapshot(example)

    def is_refused(damaged):
        try:
            trimtab.Policy.from_bytes(damaged) if form == "policy" else trimtab.Controller.restore(example, damaged)
        except ValueError:
            return True
        return False

    assert not is_refused(stored)
    assert all(is_refused(stored[:length]) for length in range(len(stored)))
    # Every bit of a small one; of a large one, a different bit of each byte.
    for bit in range(0, 8 * len(stored), 1 if len(stored) < 2000 else 9):
        damaged = bytearray(stored)
        damaged[bit // 8] ^= 1 << bit % 8
        assert is_refused(damaged), bit


def test_the_error_names_the_cause():
    example = policy(JOBS)
    snapshot = last_snapshot(example)
    for stored, cause in [
        (snapshot[:-1], "cut short"),
        (snapshot[:-1] + bytes([snapshot[-1] ^ 1]), "checksum"),
        (example.to_bytes(), "not a snapshot"),
        (b"max: 10\nrules: []\n", "trimtab"),
        ("text", "must be bytes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            trimtab.Controller.restore(example, stored)


@pytest.mark.parametrize(("downtime_ms", "steps"), [(0, 20), (30_000, 18), (60_000, 19), (None, 20), (3_600_000, 20)])
def test_a_reboot_counts_only_a_short_downtime_and_rewatches_after_a_long_or_unknown_one(downtime_ms, steps):
    controller = busy_host().controller
    restored = trimtab.Controller.restore(controller.policy, controller.snapshot(), now_ms=5, downtime_ms=downtime_ms)
    assert steps_until_it_shrinks(restored, 5) == steps


@pytest.mark.parametrize(("window", "steps"), [("1m", 3), ("5m", 19), ("10m", 40)])
def test_an_edited_window_keeps_what_still_applies(window, steps):
    host = busy_host()
    restored = trimtab.Controller.restore(policy(JOBS, down={"window": window}), host.controller.snapshot())
    assert steps_until_it_shrinks(restored, host.t_ms + 15_000) == steps


@pytest.mark.parametrize(
    ("edit", "kept"),
    [
        ({"buffer": 2, "per_replica": 5}, True),
        ({"metric": "other"}, True),
        ({"metric": "other", "per_replica": 5}, False),
        ({"zone": "CET"}, False),
    ],
)
def test_what_was_learnt_follows_its_rule_through_an_edit(edit, kept):
    forecast = {"metric": "jobs", "per_replica": 1}
    controller = trimtab.Controller(policy({"forecast": forecast}))
    controller.prime([(hour * 3_600_000, 7) for hour in range(72)])
    restored = trimtab.Controller.restore(policy(JOBS, {"forecast": {**forecast, **edit}}), controller.snapshot())
    assert restored.forecast()[5]["demand"] == (pytest.approx(7) if kept else None)
    assert ("learning_discarded" in restored.step(t_ms=0, replicas=1).alerts) != kept


def renamed(example):
    document = example.to_dict()
    for body in (body for rule in document["rules"] for body in rule.values()):
        body |= {key: f"new_{value}" for key, value in body.items() if value in example.metrics}
    return trimtab.Policy.from_dict(document)


@pytest.mark.parametrize("name", ["auto.yaml:0", "forecast.yaml:0", "slo.yaml:0"])
def test_a_rule_whose_metrics_are_renamed_keeps_all_that_it_has_learned(name):
    saved, edited = last_snapshot(EXAMPLES[name]), renamed(EXAMPLES[name])
    before, after = decoder.snapshot(saved), decoder.snapshot(trimtab.Controller.restore(edited, saved).snapshot())
    assert not set(edited.metrics) & set(EXAMPLES[name].metrics)
    assert any(before["rules"][-1]["state"])
    assert after["rules"][-1]["state"] == before["rules"][-1]["state"]
    assert after["alerts"] == before["alerts"]


def auto(rate="jobs", capacity=1):
    return {"auto": {"rate": rate, "capacity": capacity, "max_wait": "10s", "loss": 0.01}}


def test_a_new_rule_does_not_take_the_state_of_one_that_is_still_there():
    saved = busy_host(auto()).controller.snapshot()
    new, kept = decoder.snapshot(trimtab.Controller.restore(policy(auto("new"), auto()), saved).snapshot())["rules"]
    assert (any(new["state"]), kept) == (False, decoder.snapshot(saved)["rules"][0])


@pytest.mark.parametrize("rule", [auto(capacity=2), JOBS], ids=["changed", "removed"])
def test_discarded_learning_is_reported_for_an_hour_from_the_next_step_and_through_a_restart(rule):
    host, edited = busy_host(auto()), policy(rule)
    host.controller = trimtab.Controller.restore(edited, host.controller.snapshot())
    host.t_ms += 86_400_000
    seen = []
    for _ in range(300):
        host.controller = trimtab.Controller.restore(edited, host.controller.snapshot())
        seen.append("learning_discarded" in host.step([10]).alerts)
    assert seen == [True] * 240 + [False] * 60


def test_a_rule_that_had_learned_nothing_goes_unremarked():
    for saved in (trimtab.Controller(policy(auto())).snapshot(), busy_host().controller.snapshot()):
        assert (
            not trimtab.Controller.restore(policy(auto(capacity=2)), saved).step(t_ms=0, replicas=1, metrics=[1]).alerts
        )


def test_a_forecast_that_starts_again_on_calendar_time_says_so():
    host = Host(policy(JOBS, {"forecast": {"metric": "jobs", "per_replica": 1}}, interval="10m"), 10)
    host.counts(500, [10])
    assert "learning_discarded" in host.step([10], unix_ms=1_800_000_000_000).alerts


def test_a_pause_survives_a_restart():
    host = busy_host(min=0)
    host.step([10], replicas=0)
    restored = trimtab.Controller.restore(host.controller.policy, host.controller.snapshot(), now_ms=0)
    assert restored.step(t_ms=0, replicas=0, metrics=[10]).state == "paused"


@pytest.mark.parametrize("name", EXAMPLES)
def test_policies_and_controllers_pickle(name):
    example = EXAMPLES[name]
    controller = trimtab.Controller.restore(example, last_snapshot(example))
    copy = pickle.loads(pickle.dumps(controller))
    assert (copy.policy, copy.policy.kind, copy.snapshot()) == (example, example.kind, controller.snapshot())


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_native_form_of_a_policy_is_the_same_policy(name):
    assert trimtab.Policy.from_dict(EXAMPLES[name].to_dict()) == EXAMPLES[name]
