import hashlib
import itertools
import math
import re
import struct
from collections import defaultdict

import pytest
from portable import corpus, runners
from portable.script import CONTROLLER, REBOOT, RESTORE, SNAPSHOT, STEP, USAGE, encode
from trimtab import _native

LEGS = 4


@pytest.fixture(scope="module")
def through(tmp_path_factory):
    return runners.build(tmp_path_factory.mktemp("runners"))


@pytest.fixture(scope="module")
def expected():
    return answers_by_case(runners.through_python, corpus.cases())


@pytest.fixture(scope="module")
def held(through):
    return answers_by_case(through["rust"], corpus.held_cases())


def answers_by_case(runner, cases):
    answers = runner([command for commands in cases.values() for command in commands])
    assert len(answers) == sum(map(len, cases.values()))
    rest = iter(answers)
    return {name: list(itertools.islice(rest, len(commands))) for name, commands in cases.items()}


def digest(answers):
    return hashlib.sha256("\0".join(itertools.chain(*answers.values())).encode()).hexdigest()


def first_differences(answers, expected):
    """For each case that differs, the command's index and both answers."""
    pairs = {name: enumerate(zip(answers[name], expected[name], strict=True)) for name in expected}
    firsts = {name: next(((at, *pair) for at, pair in pairs[name] if pair[0] != pair[1]), None) for name in pairs}
    return {name: first for name, first in firsts.items() if first}


def answers_to(kind, expected):
    return [
        answer
        for name, commands in corpus.cases().items()
        for command, answer in zip(commands, expected[name], strict=True)
        if command[0] == kind
    ]


@pytest.mark.parametrize("runner", runners.NAMES)
def test_the_digest_is_the_same_everywhere(runner, through, expected):
    answers = answers_by_case(through[runner], corpus.cases())
    print(digest(answers))
    assert digest(answers) == digest(expected), first_differences(answers, expected)


@pytest.mark.parametrize("runner", [name for name in runners.TARGETS if name != "rust"])
def test_a_hold_is_the_same_on_every_processor(runner, through, held):
    assert first_differences(answers_by_case(through[runner], corpus.held_cases()), held) == {}


def test_a_snapshot_from_any_runner_continues_on_any_other(through, expected):
    cases = {name: commands for name, commands in corpus.cases().items() if len(commands) > corpus.STEPS_IN_CASE}

    def runner_of(name, leg):
        # The runners number a prime, so each stride gives other pairs.
        stride, first = divmod(list(cases).index(name), len(runners.NAMES))
        return runners.NAMES[(first + leg * (1 + stride % (len(runners.NAMES) - 1))) % len(runners.NAMES)]

    def leg_of(name, leg):
        start, *commands = cases[name]
        part = commands[len(commands) * leg // LEGS : len(commands) * (leg + 1) // LEGS]
        return [start, (RESTORE, batons[name]) if leg else (SNAPSHOT,), *part, (SNAPSHOT,)]

    batons, relayed = {}, {name: [""] for name in cases}
    for leg, runner in itertools.product(range(LEGS), runners.NAMES):
        share = {name: leg_of(name, leg) for name in cases if runner_of(name, leg) == runner}
        for name, (_, _, *answers, snapshot) in answers_by_case(through[runner], share).items():
            relayed[name] += answers
            batons[name] = bytes.fromhex(snapshot)

    assert first_differences(relayed, {name: expected[name] for name in cases}) == {}
    handovers = {(runner_of(name, leg - 1), runner_of(name, leg)) for name in cases for leg in range(1, LEGS)}
    assert handovers == set(itertools.permutations(runners.NAMES, 2))


@pytest.mark.parametrize("runner", runners.NAMES)
def test_the_last_bit_of_one_reading_changes_the_digest(runner, through, expected):
    name = "total.yaml:0 unruly"
    commands = list(corpus.cases()[name])
    at, seen = next(
        (at, command[1])
        for at, command in enumerate(commands)
        if command[0] == STEP and isinstance(reading := command[1]["metrics"][0], float) and 0 < reading < 1000
    )
    commands[at] = STEP, seen | {"metrics": [math.nextafter(seen["metrics"][0], math.inf)]}
    answers = expected | answers_by_case(through[runner], {name: commands})
    assert digest(answers) != digest(expected)
    assert first_differences(answers, expected)[name][0] == at


def test_every_rule_and_peer_decides_in_many_ways(expected):
    steps = [answer for answer in answers_to(STEP, expected) if answer != "refused"]
    print(f"{len(steps)} steps, {len(answers_to(USAGE, expected))} vertical samples,", end=" ")
    print(f"{len(answers_to(SNAPSHOT, expected))} snapshots and {len(answers_to(REBOOT, expected))} reboots")
    assert len(steps) >= 100_000

    outcomes = defaultdict(set)
    for kind, outcome in re.findall(r"rules\[\d+\] (\w+).*?(asks for \w+|at least \d+|is closed)", "\n".join(steps)):
        outcomes[kind].add(outcome)
    kinds = {path for _, path, kind, *_ in _native.key_table() if kind == "rule"}
    assert {kind for kind in kinds if len(outcomes[kind]) < 2} == set()

    counts = defaultdict(set)
    for name, ((start, policy), *_) in corpus.cases().items():
        if start == CONTROLLER:
            counts[policy.kind] |= {
                match[1] for answer in expected[name] if (match := re.search(r" to (\d+) \(", answer))
            }
    assert {kind for kind in counts if len(counts[kind]) >= 20} == {"native", "hpa", "keda", "knative", "aws"}
    assert len(set(answers_to(USAGE, expected))) > 1000


def test_every_reason_and_alert_occurs(expected, held):
    text = "\n".join(itertools.chain(answers_to(STEP, expected), *held.values()))
    reasons, alerts = _native.reason_and_alert_names()
    assert set(re.findall(r"\d \((\w+)\): ", text)) == set(reasons.values())
    assert set(re.findall(r"\n  alert (\w+)", text)) == set(alerts.values())
    assert "refused" in answers_to(STEP, expected)


def test_every_hostile_number_and_time_reaches_the_runners():
    hostile = [commands for name, commands in corpus.cases().items() if name.endswith("hostile")]
    words = set(memoryview(encode(itertools.chain(*hostile))).cast("q"))
    numbers = [struct.unpack("q", struct.pack("d", number))[0] for number in corpus.NUMBERS if number is not None]
    assert words >= {*numbers, *corpus.TIMES}
