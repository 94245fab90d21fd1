"""Seeded cases: each is the commands for one controller or recommender, from its start to a last snapshot."""

import math
import random
import struct
from functools import cache
from pathlib import Path

import trimtab
from drivers import PHASES
from histories import HOSTILE, example_policies, unruly_run
from portable.script import CONTROLLER, REBOOT, RECOMMENDER, RESTORE, SNAPSHOT, STEP, USAGE
from vectors import policy_of, scenarios

FROZEN = Path(__file__).parents[1] / "frozen" / "0.2.0"
STEPS_IN_CASE, STEPS_TO_SNAPSHOT = 2100, 20
MOST_REPLICAS, MOST_PODS = 2**31 - 1, 60
SIGNALLING_NAN = struct.unpack(">d", bytes.fromhex("fff0000000000123"))[0]
NUMBERS = [*HOSTILE, -math.inf, SIGNALLING_NAN, 0.0, 2.2e-308, 2.0**31, 2.0**32, 2.0**63, 2.0**64]
CLOCK_STEPS = [2**31, 2**32, -(2**32), 2**40]
TIMES = [-(2**63), -(2**53), 0, 2**53, 2**63 - 1]
LONG_LIMIT = {"percent": 90, "per": "6h"}
VERTICAL_SETTINGS = {
    "default": [],
    "forgetful": [("cpu_half_life", 7e5), ("memory_half_life", 3e6), ("memory_window", 36e5), ("margin", 0.07)],
}


@cache
def cases():
    extra = {policy.name: policy for policy in trimtab.load_all(Path(__file__).with_name("policies.yaml"))}
    found = {}
    for name, policy in (example_policies() | extra).items():
        for manner, steps in [("unruly", _unruly), ("hostile", _hostile)]:
            found[f"{name} {manner}"] = _case((CONTROLLER, policy), steps(policy, f"{name} {manner}"))
    # Stepped far more often than it expects, so that its rings fill.
    hurried = trimtab.Policy.from_dict(extra["damped"].to_dict() | {"interval": "1h", "down": {"limits": [LONG_LIMIT]}})
    found["hurried"] = _case((CONTROLLER, hurried), _unruly(extra["damped"], "hurried"))
    # One state is migrated, and the other is another rule's, which is discarded.
    slo = trimtab.load(FROZEN / "slo.policy")
    for stem in ("slo", "auto"):
        restore = RESTORE, (FROZEN / f"{stem}.snapshot").read_bytes()
        found[f"restored from {stem}"] = _case((CONTROLLER, slo), [restore, *_unruly(slo, stem)[:300]])
    for scenario in scenarios():
        steps = [(STEP, step["observation"]) for step in scenario["steps"]]
        found[f"recorded {scenario['name']}"] = _case((CONTROLLER, policy_of(scenario)), steps)
    for name, settings in VERTICAL_SETTINGS.items():
        found[f"vertical {name}"] = _case((RECOMMENDER, settings), _usage(random.Random(name)))
    return found


@cache
def held_cases():
    """For the Rust runners alone, since C and Python take no hold."""
    return {name: _case((CONTROLLER, policy), _held(policy, name)) for name, policy in example_policies().items()}


def _case(start, steps):
    commands = [start]
    for number, step in enumerate(steps):
        commands += [step, (SNAPSHOT,)] if number % STEPS_TO_SNAPSHOT == 0 else [step]
    return [*commands, (SNAPSHOT,)]


def _unruly(policy, seed):
    return [(STEP, seen) for _, seen in unruly_run(policy, seed, STEPS_IN_CASE)]


def _held(policy, seed):
    chance, hold = random.Random(f"held {seed}"), {}
    for _, seen in unruly_run(policy, seed, STEPS_IN_CASE // 10):
        if chance.random() < 0.05:
            until_ms = chance.choice([seen["t_ms"] + 20 * policy.interval_ms, *TIMES])
            hold = chance.choice([{}, {"held_until_ms": until_ms, "held_at": chance.choice([None, 0, 3, 500])}])
        yield STEP, seen | hold


def _hostile(policy, seed):
    """Worsens each observation before the run steps on it, so that the fleet still follows the decisions."""
    chance, shift_ms, spell = random.Random(f"worse {seed}"), 0, []
    for number, (_, seen) in enumerate(unruly_run(policy, seed, STEPS_IN_CASE)):
        # A huge reading or time can swamp what a rule has learned, so the worst comes last.
        extreme = number > 0.7 * STEPS_IN_CASE
        if extreme and chance.random() < 0.01:
            shift_ms += chance.choice(CLOCK_STEPS)
        for timed in [seen, *(reading for reading in seen["metrics"] if isinstance(reading, dict))]:
            timed["t_ms"] += shift_ms
        if not spell and chance.random() < 0.03:
            spell = _spell(chance, len(policy.metrics), NUMBERS if extreme else [0.0, -0.0, 5e-324])
        if spell:
            seen["metrics"] = spell.pop(0)
        if chance.random() < (0.7 if policy.kind == "hpa" else 0.05):
            _add_pods(chance, seen)
        if chance.random() < 0.1:
            seen["admitted"] = chance.choice([0.0, -0.0, 5e-324] if extreme else [chance.random()])
        if chance.random() < 0.05:
            del seen["unix_ms"]
        if extreme and chance.random() < 0.03:
            seen[chance.choice(["t_ms", "unix_ms"])] = chance.choice(TIMES)
        if extreme and chance.random() < 0.03:
            seen[chance.choice(["replicas", "ready", "status_replicas"])] = MOST_REPLICAS
        if chance.random() < 0.002:
            yield STEP, seen | {"admitted": chance.choice([math.nan, -1.0, math.inf])}
        if chance.random() < 0.002:
            yield _reboot(chance, seen["t_ms"])
        yield STEP, seen


def _spell(chance, metrics, numbers):
    """The readings of a run of steps, long enough to fill a window."""
    steps, number, climber = range(chance.randint(1, 40)), chance.choice(numbers), chance.randint(0, metrics)

    def climbing(step, index):
        return 200.0 * step if index == climber else 5.0

    def stuck(*_):
        # Processors differ in which of 0.0 and -0.0 is the larger.
        each = chance.choices([number, 0.0], [2, 1], k=3)
        return each if chance.random() < 0.2 else each[0]

    reading = chance.choice([climbing, stuck, stuck])
    return [[reading(step, index) for index in range(metrics)] for step in steps]


def _reboot(chance, now_ms):
    return REBOOT, now_ms, chance.choice([None, 0, 90_000, 2**33])


def _add_pods(chance, seen):
    def pod():
        started_ms = seen["t_ms"] - chance.randint(0, 900_000)
        return {
            "phase": chance.choices(PHASES, [90, 4, 2, 2, 2])[0],
            "ready": chance.choices([True, False, None], [88, 9, 3])[0],
            "terminating": chance.random() < 0.03,
            "started_ms": chance.choices([started_ms, None, chance.choice(TIMES)], [96, 2, 2])[0],
            "ready_changed_ms": chance.choices([started_ms + 20_000, chance.choice(TIMES)], [98, 2])[0],
        }

    def near(number):
        return [chance.choice(NUMBERS) if chance.random() < 0.01 else number * chance.uniform(0.5, 1.5) for _ in pods]

    def per_pod(reading):
        if not isinstance(reading, float):
            return None
        return {"per_pod": near(reading), "requests": near(chance.choice([0.5, 30])), "window_ms": 30_000}

    pods = [pod() for _ in range(min(seen["replicas"], MOST_PODS))]
    seen |= {"pods": pods, "status_replicas": len(pods), "metrics": [per_pod(reading) for reading in seen["metrics"]]}


def _usage(chance):
    def amounts():
        usual = [round(chance.lognormvariate(6, 1.5)), round(chance.lognormvariate(20, 1.5))]
        return tuple(chance.choices([amount, None, 0, 2**63 - 1], [940, 40, 18, 2])[0] for amount in usual)

    t_ms = 0
    for number in range(STEPS_IN_CASE):
        t_ms += chance.choices([60_000, 7_200_000, -90_000, chance.choice(CLOCK_STEPS[:2])], [960, 20, 18, 2])[0]
        if chance.random() < 0.002:
            yield _reboot(chance, t_ms)
        pod, killed_at = number // 100 + chance.randrange(18), amounts()[1] if chance.random() < 0.01 else None
        yield USAGE, t_ms, pod << 32, killed_at, amounts(), amounts(), amounts()
