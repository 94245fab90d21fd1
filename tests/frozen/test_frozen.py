"""What each release stored still opens, and what it exported is still there. A release's folder never changes."""

import json
import pickle
import re
from functools import cache
from pathlib import Path

import decoder
import pytest
import trimtab
from frozen.freeze import interface
from programs import ROOT, build_c, output_of
from trimtab._cli import main

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/runs.json"))
RUNS = {
    f"{release.name}/{name}": (release / name, run)
    for release in RELEASES
    for name, run in json.loads((release / "runs.json").read_text()).items()
}
RULE = 10
# The bytes of a rule's record that stay as they are. tests/python/native/test_slo_upgrade.py covers the rest.
MIGRATED_AFTER = {"0.2.0/slo": 16 + 8 * 414}
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
each_run = pytest.mark.parametrize(("stem", "run"), RUNS.values(), ids=RUNS)


def restored(stem, **options):
    policy = trimtab.load(stem.with_suffix(".policy"))
    return trimtab.Controller.restore(policy, stem.with_suffix(".snapshot").read_bytes(), **options)


def assert_holds_all_of(snapshot, stored, rule_bytes=None):
    """Records may have gained fields at their end, which are 0, and there may be new optional records."""
    [(_, new)], [(_, old)] = decoder.frames(snapshot), decoder.frames(stored)
    new = [(tag, value) for tag, value in new if tag < 0x8000 or tag in dict(old)]
    new, old = ([(tag, value[: rule_bytes if tag == RULE else None]) for tag, value in each] for each in (new, old))
    assert new == [(tag, value.ljust(len(grown), b"\0")) for (tag, value), (_, grown) in zip(old, new, strict=True)]


def test_this_version_is_frozen():
    assert trimtab.__version__ in [release.name for release in RELEASES]


@each_run
def test_a_policy_opens_whole_and_so_does_its_document(stem, run):
    policy = trimtab.load(stem.with_suffix(".policy"))
    assert policy.to_dict() == run["document"]
    assert trimtab.Policy.from_dict(run["document"]).to_dict() == run["document"]


@each_run
def test_a_snapshot_opens_whole(stem, run):
    migrated = MIGRATED_AFTER.get(f"{stem.parent.name}/{stem.name}")
    assert_holds_all_of(restored(stem).snapshot(), stem.with_suffix(".snapshot").read_bytes(), migrated)


@each_release
def test_learning_that_an_edit_discards_from_an_old_snapshot_is_reported(release):
    document = trimtab.load(release / "auto.policy").to_dict()
    document["rules"][0]["auto"]["capacity"] *= 2
    edited = trimtab.Controller.restore(trimtab.Policy.from_dict(document), (release / "auto.snapshot").read_bytes())
    assert "learning_discarded" in edited.step(t_ms=0, replicas=1).alerts


@each_run
def test_a_log_opens_whole_and_replays(stem, run):
    table = trimtab.read_log(stem.with_suffix(".log"))
    assert table["desired"].tolist() == run["desired"]
    assert table["commanded_ms"].notna().any()
    assert main(["replay", str(stem.with_suffix(".log"))]) == 0


@each_release
def test_pickles_and_a_recommenders_snapshot_open(release):
    controller, recommender = pickle.loads((release / "objects.pickle").read_bytes())
    assert controller.policy.kind == "hpa"
    assert_holds_all_of(controller.snapshot(), (release / "hpa.snapshot").read_bytes())
    assert recommender.snapshot() == (release / "vertical.snapshot").read_bytes()
    assert recommender.recommend().cpu.target == 0.587


@each_release
def test_no_name_argument_flag_or_key_is_gone(release):
    assert set((release / "interface.txt").read_text().splitlines()) - interface() == set()


@each_release
def test_no_declaration_in_the_header_has_changed(release):
    def declarations(header):
        code = re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text(), flags=re.DOTALL)
        functions = re.findall(r"^\w[^;{#]*\btrimtab_\w+\([^;]*;", code, re.MULTILINE)
        constants = re.findall(r"^#define TRIMTAB_(?!VERSION|LOGIC)\w+ \S+$", code, re.MULTILINE)
        structs = re.findall(r"struct (\w+) \{(.*?)\}", code, re.DOTALL)
        fields = [f"{name} {n} {field}" for name, body in structs for n, field in enumerate(body.split(";")[:-1])]
        assert min(map(len, (functions, constants, fields))) > 40
        return {" ".join(line.split()) for line in functions + constants + fields}

    assert declarations(release / "trimtab.h") - declarations(ROOT / "include/trimtab.h") == set()


@pytest.fixture(scope="module")
def host_of(tmp_path_factory):
    return cache(lambda release: build_c(release / "host.c", tmp_path_factory.mktemp("host"), include=release))


@each_run
def test_a_c_program_built_on_the_old_header_decides_as_python_does(stem, run, host_of):
    controller = restored(stem, now_ms=0)
    decision = controller.step(t_ms=0, replicas=4, metrics=[100] * len(controller.policy.metrics))
    printed = output_of(host_of(stem.parent), stem.with_suffix(".policy"), stem.with_suffix(".snapshot"))
    assert printed == f"17 proposal\n{decision.desired} {decision.reason}\n"
