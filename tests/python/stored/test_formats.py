"""An independent decoder finds in the stored bytes what docs/reference/formats.md says is there."""

import io
import re
import struct
import zlib

import decoder
import pytest
import trimtab
from programs import ROOT

CODES = {
    name: int(number)
    for name, number in re.findall(r"#define TRIMTAB_(\w+) (\d+)", (ROOT / "include" / "trimtab.h").read_text())
}
POLICY = trimtab.Policy.from_dict({"max": 50, "rules": [{"total": {"metric": "jobs", "per_replica": 30}}]})
EPOCH, NONE = 2**40, 2**32 - 1


def test_a_policy_is_its_settings():
    settings = [("MAX", 50), ("TOTAL", 0), ("METRIC", "jobs"), ("PER_REPLICA", 30)]
    assert decoder.policy(POLICY.to_bytes()) == [(CODES[f"SET_{key}"], value) for key, value in settings]


def test_the_manuals_example_is_that_policy():
    example = (ROOT / "docs/reference/formats.md").read_text().split("```text\n")[1].split("```")[0]
    assert bytes.fromhex("".join(line.split("  ")[0] for line in example.splitlines())) == POLICY.to_bytes()


def test_a_snapshot_holds_the_clock_the_window_and_the_rules():
    controller = trimtab.Controller(POLICY)
    controller.step(t_ms=1000, replicas=4, metrics={"jobs": 500}, unix_ms=5_000_000)
    controller.step(t_ms=16_000, replicas=17, ready=5, metrics={"jobs": 300})
    controller.step(t_ms=31_000, replicas=17, ready=6, metrics={"jobs": None})
    state = decoder.snapshot(controller.snapshot())

    assert (state["now"], state["grew"], state["shrank"], state["host_ms"]) == (EPOCH + 30_000, EPOCH, 0, 31_000)
    assert (state["flags"], state["calendar_offset"] + state["now"]) == (4, 5_030_000)
    assert (state["replicas"], state["ready"], state["desired"], state["starting_to"]) == (17, 6, 17, 17)
    # The step without a reading has moved both on.
    assert (state["down_window_ms"], state["highs"]) == (300_000, [(EPOCH + 15_000, 17), (EPOCH + 30_000, 10)])
    assert state["alerts"] == 1 << CODES["ALERT_SIGNAL_MISSING"]
    assert state["alert_since"][CODES["ALERT_SIGNAL_MISSING"]] == state["now"]
    identity = zlib.crc32(struct.pack("<HQ", CODES["SET_TOTAL"], 0))
    identity += zlib.crc32(struct.pack("<H", CODES["SET_METRIC"]) + b"jobs")
    assert [(rule["identity"], rule["failures"]) for rule in state["rules"]] == [(identity % 2**32, 1)]


def test_a_log_holds_observations_decisions_and_events():
    file = io.BytesIO()
    controller = trimtab.Controller(POLICY, log=file)
    fresh = decoder.snapshot(controller.snapshot())
    pods = [{"ready": True, "started_ms": 5, "ready_changed_ms": 7}, {"phase": "Pending", "terminating": True}]
    jobs = {"value": [500.0, None], "requests": [1.0, 2.0], "t_ms": 900, "window_ms": 60}
    seen = {"t_ms": 1000, "replicas": 2, "ready": 1, "status_replicas": 3, "unix_ms": 99, "admitted": 0.5}
    controller.step(**seen, pods=pods, metrics={"jobs": jobs})
    controller.log_event("commanded", t_ms=1200, replicas=17)
    controller.step(t_ms=16_000, replicas=17, metrics={"jobs": 30})
    start, (first_seen, first), event, (second_seen, second) = decoder.log(file.getvalue())

    assert (start["policy"], start["snapshot"]) == (decoder.policy(POLICY.to_bytes()), fresh)
    assert first_seen == seen | {"pods": [(5, 7, 0, 5), (0, 0, 1, 8)], "metrics": [jobs | {"value": [500.0, -1.0]}]}
    assert first == {
        **{"desired": 17, "reason": CODES["REASON_PROPOSAL"], "state": CODES["STATE_RUNNING"], "alerts": 0},
        **{"conditions": 0, "proposed": 17, "rule": 0, "concurrency_limit": NONE, "warm_pool": NONE},
        **{"startup_ms": 0, "admit": pytest.approx(30 / 500), "until_ms": -(2**63)},
    }
    assert event == {"t_ms": 1200, "event": CODES["EVENT_COMMANDED"], "replicas": 17}
    assert second_seen["metrics"] == [{"value": 30.0, "requests": None, "t_ms": None, "window_ms": 0}]
    assert (second["reason"], second["until_ms"]) == (CODES["REASON_DOWN_WINDOW"], 301_000)


@pytest.mark.filterwarnings("ignore::trimtab.PolicyWarning")
@pytest.mark.parametrize("path", sorted((ROOT / "examples" / "policies").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_decodes_and_encodes_to_the_same_bytes(path):
    policy, file = trimtab.load(path), io.BytesIO()
    controller = trimtab.Controller(policy, log=file)
    decision = controller.step(t_ms=0, replicas=3, metrics=[0.9] * len(policy.metrics))
    assert list(decoder.log(file.getvalue()))[1][1]["desired"] == decision.desired
    assert len(decoder.snapshot(controller.snapshot())["rules"]) == len(policy.to_dict()["rules"])
    for data in (policy.to_bytes(), controller.snapshot(), file.getvalue()):
        assert b"".join(decoder.frame(*parts) for parts in decoder.frames(data)) == data


@pytest.mark.parametrize("kind", "PSLDE")
def test_readers_skip_optional_records_and_refuse_the_rest_of_the_future(kind):
    file = io.BytesIO()
    controller = trimtab.Controller(POLICY, log=file)
    controller.step(t_ms=0, replicas=4, metrics={"jobs": 500})
    controller.log_event("activated", t_ms=5, replicas=17)
    data, read = {
        "P": (POLICY.to_bytes(), lambda data: trimtab.Policy.from_bytes(data).to_dict()),
        "S": (controller.snapshot(), lambda data: trimtab.Controller.restore(POLICY, data).snapshot()),
    }.get(kind, (file.getvalue(), lambda data: trimtab.read_log(data).to_csv()))

    def changed(extra, version=1):
        return b"".join(
            decoder.frame(found, tagged + extra, version=version) if found == kind else decoder.frame(found, tagged)
            for found, tagged in decoder.frames(data)
        )

    assert read(changed([(0x8000 | 999, b"later")])) == read(data)
    with pytest.raises(ValueError, match="later release: they need record 999"):
        read(changed([(999, b"later")]))
    with pytest.raises(ValueError, match="later release: their format version is 2"):
        read(changed([], version=2))
