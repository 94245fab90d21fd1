"""What each release stored still opens whole. A release's folder never changes."""

import json
import pickle

import decoder
import pytest
import trimtab
from frozen.examples import RELEASES, each_release
from programs import ROOT
from trimtab._cli import main

RUNS = {
    f"{release.name}/{name}": (release / name, run)
    for release in RELEASES
    for name, run in json.loads((release / "runs.json").read_text()).items()
}
# How many figures of a migrated rule keep their meaning. tests/python/native/test_slo_upgrade.py covers the rest.
MIGRATED_AFTER = {"0.2.0/slo": 414}
each_run = pytest.mark.parametrize(("stem", "run"), RUNS.values(), ids=RUNS)


def assert_remembers(controller, stored, figures=None):
    """It has each time, count, window and learned figure that was stored, and has made nothing else up."""

    def facts(snapshot):
        state = decoder.snapshot(snapshot)
        state["alert_since"] = {alert: since for alert, since in enumerate(state["alert_since"]) if since}
        for rule in state["rules"]:
            rule["state"] = {place: figure for place, figure in enumerate(rule["state"][:figures]) if figure}
        return state

    expected = facts(stored)
    if figures:
        expected["rules"][0]["identity"] += 1  # The next layout.
    assert facts(controller.snapshot()) == expected


@each_run
def test_a_policy_opens_whole_and_so_does_its_document(stem, run):
    policy = trimtab.load(stem.with_suffix(".policy"))
    assert policy.to_dict() == run["document"]
    assert trimtab.Policy.from_dict(run["document"]).to_dict() == run["document"]


@each_run
def test_a_snapshot_opens_whole(stem, run):
    stored = stem.with_suffix(".snapshot").read_bytes()
    controller = trimtab.Controller.restore(trimtab.load(stem.with_suffix(".policy")), stored)
    assert_remembers(controller, stored, MIGRATED_AFTER.get(f"{stem.parent.name}/{stem.name}"))


@each_release
def test_learning_that_an_edit_discards_from_an_old_snapshot_is_reported(release):
    document = trimtab.load(release / "auto.policy").to_dict()
    document["rules"][0]["auto"]["capacity"] *= 2
    edited = trimtab.Controller.restore(trimtab.Policy.from_dict(document), (release / "auto.snapshot").read_bytes())
    assert "learning_discarded" in edited.step(t_ms=0, replicas=1).alerts


@each_run
def test_a_log_opens_whole_and_replays(stem, run, capsys):
    table = trimtab.read_log(stem.with_suffix(".log"))
    assert table["desired"].tolist() == run["desired"]
    assert table["commanded_ms"].notna().any()
    assert main(["replay", "--json", str(stem.with_suffix(".log"))]) == 0
    # The native logic has changed since, but a restored controller still begins as the logged one did.
    if f"{stem.parent.name}/{stem.name}" not in MIGRATED_AFTER:
        for logic in json.loads(capsys.readouterr().out)["other_logic"]:
            assert logic["first_difference"] is None or logic["first_difference"]["index"] > 0


@each_release
def test_pickles_and_a_recommenders_snapshot_open(release):
    controller, unpickled = pickle.loads((release / "objects.pickle").read_bytes())
    assert controller.policy.kind == "hpa"
    assert_remembers(controller, (release / "hpa.snapshot").read_bytes())

    policy, stored = trimtab.load_vertical(ROOT / "examples/vertical/web.yaml"), release / "vertical.snapshot"
    for recommender in unpickled, trimtab.Recommender.restore(policy, stored.read_bytes(), container="app"):
        assert decoder.recommender(recommender.snapshot()) == decoder.recommender(stored.read_bytes())
        cpu = recommender.recommend().cpu
        assert (cpu.lower, cpu.target, cpu.upper, cpu.limit) == (0.585, 0.587, 1.174, 1.761)
