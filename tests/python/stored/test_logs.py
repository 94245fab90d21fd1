import dataclasses
import gzip
import io
import itertools
import json
import math
import pickle
import random
import struct
import subprocess
import sys
import warnings

import decoder
import pandas as pd
import pytest
import trimtab
import vectors
from loop import policy
from programs import ROOT
from trimtab._cli import main

JOBS = policy({"total": {"metric": "jobs", "per_replica": 30}}, down={"window": "60s"})
DEMAND = [500, 480, 100, 90, None, 80, 70, 60]
COUNTS = [17, 17, 17, 17, 17, 17, 4, 3]


def drive(controller, demand=DEMAND, *, first=0, replicas=4):
    for tick, jobs in enumerate(demand, first):
        replicas = controller.step(t_ms=tick * 15_000, replicas=replicas, metrics={"jobs": jobs}).desired
    return replicas


def logged(demand=DEMAND):
    file = io.BytesIO()
    drive(trimtab.Controller(JOBS, log=file), demand)
    return file.getvalue()


def edited(data, index, tag, edit):
    """The log with one record of one frame changed, and its checksum made good."""
    frames = list(decoder.frames(data))
    kind, tagged = frames[index]
    frames[index] = kind, [(found, edit(value) if found == tag else value) for found, value in tagged]
    return b"".join(decoder.frame(*parts) for parts in frames)


def proved(data):
    """The number of decisions, all of which repeat, and of cut-off records."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        proof = trimtab.replay(data)
    assert proof.first_difference is None
    return proof.decisions, len(raised)


@pytest.fixture
def replay(tmp_path, capsys):
    def run(data, *options):
        (tmp_path / "replayed.log").write_bytes(data)
        status = main(["replay", str(tmp_path / "replayed.log"), *map(str, options)])
        out, error = capsys.readouterr()
        return status, json.loads(out) if "--json" in options else out + error

    return run


@pytest.mark.filterwarnings("ignore::trimtab.PolicyWarning")
@pytest.mark.parametrize("path", sorted((ROOT / "examples" / "policies").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_replays_through_rough_readings_and_restarts(path):
    loaded, file, chance = trimtab.load(path), io.BytesIO(), random.Random(1)
    controller, t_ms, replicas = trimtab.Controller(loaded, log=file), 0, 3

    def number():
        return chance.choice([None, math.nan, math.inf, -2.0, -0.0, 1e300] + [chance.uniform(0, 99)] * 30)

    def reading():
        timed = {"value": number(), "t_ms": t_ms - chance.randrange(150_000), "window_ms": 30_000}
        return chance.choice([number(), number(), timed, [number() for _ in range(min(replicas, 9))]])

    for tick in range(300):
        t_ms += chance.choice([loaded.interval_ms] * 20 + [-5, 0, 3_600_000])
        seen = {"t_ms": t_ms, "unix_ms": 1_800_000_000_000 + t_ms, "admitted": chance.choice([1, 1, 0.4])}
        metrics = [reading() for _ in loaded.metrics]
        replicas = controller.step(
            **seen, replicas=replicas, ready=max(0, replicas - tick % 3), metrics=metrics
        ).desired
        if tick % 70 == 69:
            t_ms = 0
            controller = trimtab.Controller.restore(loaded, controller.snapshot(), now_ms=0, log=file)
    assert proved(file.getvalue()) == (300, 0)


def test_pods_and_requests_replay():
    file, steps = io.BytesIO(), 0
    for scenario in vectors.scenarios()[::7]:
        if not scenario["name"].startswith("overflow/"):
            controller = trimtab.Controller(vectors.policy_of(scenario), log=file)
            steps += len([controller.step(**step["observation"]) for step in scenario["steps"]])
    assert steps > 500
    assert proved(file.getvalue()) == (steps, 0)


@pytest.mark.parametrize("rotation", ["rename", "truncate"])
def test_each_rotated_file_replays_alone(tmp_path, rotation):
    path, old = tmp_path / "app.log", tmp_path / "app.log.1"
    controller = trimtab.Controller(JOBS, log=path)
    replicas = drive(controller, DEMAND[:3])
    if rotation == "rename":
        path.rename(old)
    else:
        old.write_bytes(path.read_bytes())
        path.write_bytes(b"")
    drive(controller, DEMAND[3:], first=3, replicas=replicas)

    assert (proved(old), proved(path)) == ((3, 0), (5, 0))
    (tmp_path / "app.log.1.gz").write_bytes(gzip.compress(old.read_bytes()))
    table = trimtab.read_log([tmp_path / "app.log.1.gz", path])
    assert (list(table.desired), list(table.segment)) == (COUNTS, [0] * 3 + [1] * 5)


def test_controllers_that_take_turns_in_one_file_both_replay(tmp_path):
    first, second = (trimtab.Controller(JOBS, log=tmp_path / "app.log") for _ in range(2))
    for tick, jobs in enumerate(DEMAND):
        drive(first, [jobs], first=tick)
        drive(second, [10], first=tick)
    assert proved(tmp_path / "app.log") == (16, 0)


def test_priming_begins_a_segment():
    file, start, hour = io.BytesIO(), 1_800_000_000_000, 3_600_000
    controller = trimtab.Controller(policy({"forecast": {"metric": "jobs", "per_replica": 10}}), log=file)
    controller.prime([(start + index * hour // 4, 400.0) for index in range(-4 * 24 * 21, 0)])
    assert controller.step(t_ms=0, unix_ms=start, replicas=1, metrics={"jobs": 400}).desired >= 40
    assert proved(file.getvalue()) == (1, 0)


def test_a_log_cut_at_any_byte_gives_its_whole_records_and_may_go_on():
    data = logged(DEMAND[:3])
    ends = list(itertools.accumulate(len(decoder.frame(*parts)) for parts in decoder.frames(data)))
    for length in range(1, len(data)):
        whole, cut = sum(end <= length for end in ends[1:]), int(length not in ends)
        assert proved(data[:length]) == (whole, cut)
        assert proved(data[:length] + data) == (whole + 3, cut)


def test_a_cut_checksum_that_the_next_segment_completes_loses_nothing():
    data = next(data for jobs in range(9999) if (data := logged([jobs])).endswith(b"T"))
    assert proved(data[:-1] + logged()) == (1 + len(DEMAND), 1)


def test_zeros_from_any_byte_on_are_a_cut_and_the_log_may_go_on():
    data = logged(DEMAND[:3])
    ends = list(itertools.accumulate(len(decoder.frame(*parts)) for parts in decoder.frames(data)))
    for length, zeros in itertools.product(range(len(data) + 1), (5, 4096)):
        cut = data[:length] + bytes(zeros)
        whole = sum(cut.startswith(data[:end]) for end in ends[1:])
        assert (proved(cut), proved(cut + data)) == ((whole, 1), (whole + 3, 1))


def test_any_flipped_bit_is_reported_and_costs_only_its_segment():
    data = logged(DEMAND[:1]) * 2
    for bit in range(8 * len(data)):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.warns(UserWarning, match=r"damaged|not trimtab's"):
            proof = trimtab.replay(damaged)
        (place,) = proof.damaged
        assert (proof.decisions, place["offset"] <= bit // 8 < place["offset"] + place["bytes"]) == (1, True)


def test_a_crowd_of_cut_segments_hides_no_later_one():
    data = logged()
    assert proved(data[:20] * 200 + data)[0] == len(DEMAND)


def test_damage_is_located(replay):
    data = logged()
    last = data.rindex(b"TRIMD")
    status, text = replay(data[:-9] + b"?" + data[-8:] + data)
    assert status == 2
    assert f"at byte {last}, the stored bytes are damaged" in text
    assert f"the next segment begins at byte {len(data)}" in text
    assert f"exactly: 15 decisions, from a log of 2 segments.\nNot read: {len(data) - last} bytes, in 1 place." in text
    assert replay(data + bytes(4096))[0] == replay(bytes(4096))[0] == 0


def test_replay_says_that_all_repeat_and_warns_of_a_cut(replay):
    assert replay(logged()) == (0, "Repeated exactly: 8 decisions, from a log of 1 segment.\n")
    assert replay(b"") == (0, "The log holds no decisions.\n")
    status, text = replay(logged()[:-1])
    assert (status, "7 decisions" in text, "warning: " in text, "was cut off" in text) == (0, True, True, True)


@pytest.mark.parametrize(
    ("at", "field", "value"),
    [(0, "desired", struct.pack("<I", 99)), (12, "alerts", b"\1"), (40, "admit", struct.pack("<d", 1 - 2**-53))],
)
def test_the_first_decision_that_does_not_repeat_is_named(replay, at, field, value):
    data = logged()
    for index in (3, 6):
        data = edited(data, index, 7, lambda old: old[:at] + value + old[at + len(value) :])
    status, text = replay(data)
    assert status == 1
    assert text.startswith(f"Not repeated: 2 of 8 decisions.\nThe first is row 2 (t_ms 30000, segment 0):\n  {field}: ")
    status, result = replay(data, "--json")
    first = result["first_difference"]
    assert (status, result["differences"], first["index"], first["replayed"]["desired"]) == (1, 2, 2, 17)


@pytest.mark.parametrize(
    ("at", "value"),
    [(at, struct.pack("<I", 2**31)) for at in (0, 20, 28, 32)]
    + [(40, struct.pack("<d", admit)) for admit in (1.0002, -0.5, math.nan, math.inf)],
)
def test_a_count_or_share_out_of_range_is_refused(at, value):
    with pytest.warns(UserWarning, match="skipped"), pytest.raises(ValueError, match="that no controller can make"):
        trimtab.read_log(edited(logged(), 1, 7, lambda old: old[:at] + value + old[at + len(value) :]))


def test_an_observation_that_the_policy_refuses_does_not_repeat(replay):
    status, text = replay(edited(logged(), 1, 1, lambda old: old[:8] + b"\xff" * 8))
    assert (status, "its observation is refused: replicas" in text) == (1, True)


def test_other_logic_is_not_a_fault(replay):
    other = edited(logged(), 0, 1, lambda _: struct.pack("<I", 77))
    other = edited(other, 3, 7, lambda old: struct.pack("<I", 99) + old[4:])
    status, text = replay(other)
    assert (status, text[:42]) == (0, "Other logic: 8 decisions from revision 77.")
    status, result = replay(other + logged(), "--json")
    assert (status, result["decisions"], result["differences"]) == (0, 8, 0)
    assert [(each["revision"], each["differences"]) for each in result["other_logic"]] == [(77, 1)]


def test_another_policy_answers_the_same_readings(replay, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text("max: 20\ndown: {window: 0s, tolerance: 0}\nrules: [total: {metric: jobs, per_replica: 10}]")
    status, result = replay(logged(), "--policy", other, "--json")
    assert [step["other"]["desired"] for step in result["steps"]] == [20, 20, 10, 9, 17, 8, 7, 6]
    assert (status, result["higher"], result["lower"]) == (0, 4, 3)
    assert ["0", "2", "17", "20", "maximum"] in [
        row.split() for row in replay(logged(), "--policy", other)[1].split("\n")
    ]

    other.write_text(json.dumps(JOBS.to_dict()))
    assert "the same count throughout 16 decisions" in replay(logged() * 2, "--policy", other)[1]
    other.write_text("max: 20\nrules: [total: {metric: tasks, per_replica: 10}]")
    status, text = replay(logged(), "--policy", other)
    assert (status, "'tasks', which the log does not have; it has jobs" in text) == (2, True)


def test_another_policy_finds_metrics_by_name_and_keeps_its_state_through_a_rotation():
    file = io.BytesIO()
    both = policy(*({"total": {"metric": name, "per_replica": 99}} for name in "ab"), down={"window": "0s"})
    controller = trimtab.Controller(both, log=file)
    for tick, b in enumerate([90, 10, 10]):
        controller.step(t_ms=tick * 15_000, replicas=9, metrics={"a": 1, "b": b})
        controller = trimtab.Controller.restore(both, controller.snapshot(), log=file)
    other = policy({"total": {"metric": "b", "per_replica": 10}})
    table = trimtab.read_log(file.getvalue(), policy=other)
    assert list(table.other_desired) == [9, 9, 9]
    assert list(table.other_reason)[1:] == ["down_window"] * 2


def test_the_table_has_metric_decision_command_and_activation_times(tmp_path):
    file = io.BytesIO()
    controller = trimtab.Controller(JOBS, log=file)
    controller.step(t_ms=1000, unix_ms=1_800_000_000_000, replicas=4, metrics={"jobs": {"value": 500, "t_ms": 400}})
    controller.step(t_ms=2000, replicas=4, metrics={"jobs": 500})
    controller.log_event("commanded", t_ms=2100, replicas=17)
    controller.step(t_ms=3000, replicas=17, ready=4, metrics={"jobs": None})
    controller.log_event("activated", t_ms=9000, replicas=17)
    table = trimtab.read_log(file.getvalue())

    assert list(table.loc[0, ["metric_t_ms.jobs", "t_ms", "commanded_ms", "activated_ms"]]) == [400, 1000, 2100, 9000]
    assert table.loc[1:, ["time", "metric_t_ms.jobs", "commanded_ms", "activated_ms"]].isna().all(axis=None)
    assert table.time[0] == pd.Timestamp("2027-01-15 08:00", tz="UTC")
    assert list(table["metric.jobs"].fillna(-7)) == [500, 500, -7]
    assert (table.reason[2], table.alerts[2]) == ("signal_missing", ["signal_missing"])
    assert trimtab.Policy.from_dict(table.attrs["policies"][table.policy[0]]) == JOBS
    assert list(trimtab.read_log(b"").columns) == list(table.columns[:-2])
    table.to_parquet(tmp_path / "log.parquet")
    assert list(pd.read_parquet(tmp_path / "log.parquet").desired) == [17, 17, 17]


def test_a_metric_may_be_a_list_and_may_come_and_go():
    file = io.BytesIO()
    drive(trimtab.Controller(JOBS, log=file), [5, [1, None]])
    other = trimtab.Controller(policy({"total": {"metric": "tasks", "per_replica": 30}}), log=file)
    other.step(t_ms=0, replicas=1, metrics=[7])
    table = trimtab.read_log(file.getvalue())
    assert str([list(table["metric.jobs"]), list(table["metric.tasks"])]) == "[[5.0, [1.0, nan], nan], [nan, nan, 7.0]]"


def test_a_failed_write_warns_and_the_log_recovers():
    class Filling(io.BytesIO):
        full = False

        def write(self, data):
            return super().write(data[:20] if self.full else data)

    file = Filling()
    controller = trimtab.Controller(JOBS, log=file)
    file.full = True
    with pytest.warns(RuntimeWarning, match="lost a record"):
        assert drive(controller, DEMAND[:1]) == 17
    file.full = False
    drive(controller, DEMAND[1:], first=1, replicas=17)
    assert proved(file.getvalue()) == (7, 1)


def test_refused_calls_and_copies_log_nothing(tmp_path):
    path = tmp_path / "app.log"
    controller = trimtab.Controller(JOBS, log=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="admitted"):
        controller.step(t_ms=0, replicas=1, admitted=2)
    with pytest.raises(ValueError, match="event: must be"):
        controller.log_event("finished", t_ms=0, replicas=1)
    with pytest.raises(ValueError, match="cut short"):
        trimtab.Controller.restore(JOBS, controller.snapshot()[:-1], log=path)
    drive(pickle.loads(pickle.dumps(controller)))
    assert path.read_bytes() == before


def test_other_files_are_neither_appended_to_nor_read(tmp_path, replay):
    path = tmp_path / "policy.yaml"
    path.write_text("max: 3\n")
    with pytest.raises(ValueError, match="something other than a decision log"):
        trimtab.Controller(JOBS, log=path)
    assert path.read_text() == "max: 3\n"
    with pytest.raises(ValueError, match="binary mode"):
        trimtab.Controller(JOBS, log=io.StringIO())
    assert "a stored policy, not a decision log" in replay(JOBS.to_bytes())[1]
    assert replay(logged()[logged().index(b"TRIMD") :])[0] == 2
    (tmp_path / "app.log.gz").write_bytes(gzip.compress(logged())[:-9])
    with pytest.raises(ValueError, match=r"app\.log\.gz: cannot be read: Compressed file ended"):
        trimtab.read_log(tmp_path / "app.log.gz")


def test_decide_appends_to_a_log(tmp_path):
    path = tmp_path / "app.log"
    command = [sys.executable, "-m", "trimtab", "decide", ROOT / "examples/policies/total.yaml", "--log", path]
    for _ in range(2):
        subprocess.run(command, input=b'{"t_ms": 0, "replicas": 4, "metrics": {"jobs": 500}}', check=True)
    assert proved(path) == (2, 0)
    assert list(trimtab.read_log(path).desired) == [17, 17]


def test_replay_gives_a_plain_result(tmp_path):
    data = edited(logged(), 3, 7, lambda old: struct.pack("<I", 99) + old[4:])
    result = trimtab.replay(data)
    assert (result.decisions, result.differences, result.segments, result.other) == (8, 1, 1, None)
    assert [result.first_difference[which]["desired"] for which in ("logged", "replayed")] == [99, 17]
    assert json.loads(json.dumps(dataclasses.asdict(result)))["first_difference"]["t_ms"] == 30_000

    (other := tmp_path / "other.yaml").write_text("max: 5\nrules: [total: {metric: jobs, per_replica: 1}]")
    answers = trimtab.replay(logged(), policy=other).other
    assert (answers.higher, answers.lower, answers.steps) == (2, 6, None)
    assert [(each.logged, each.other, each.steps) for each in answers.stretches] == [(17, 5, 6), (4, 5, 1), (3, 5, 1)]


def test_a_long_log_keeps_its_rows_events_and_lists_in_place():
    file, steps = io.BytesIO(), 9000
    controller = trimtab.Controller(policy({"total": {"metric": "jobs", "per_replica": 1}}), log=file)
    for tick in range(steps):
        desired = controller.step(t_ms=tick, replicas=1, metrics=[[tick % 900 + 2]]).desired
        controller.log_event("commanded", t_ms=tick + 7, replicas=desired)
    table = trimtab.read_log(file.getvalue())
    assert list(table["metric.jobs"]) == [[tick % 900 + 2] for tick in range(steps)]
    assert list(table.commanded_ms.dropna()) == list(table.t_ms[table.desired.diff() != 0] + 7)
    assert table.commanded_ms[7000:].notna().any()
    assert (
        trimtab.replay(edited(file.getvalue(), 16_001, 7, lambda old: b"\0" * 4 + old[4:])).first_difference["index"]
        == 8000
    )
