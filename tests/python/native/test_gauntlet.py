"""Closed loops that hosts really meet: idle starts, bad readings, shedding, late actuators and slow callers.

A seed picks each loop's sizes and timings. Each loop says whether it held, and gives the figure that it judged.
"""

import math
import random

import pytest
import trimtab
from fluid import CAPACITY, DAY, HOUR, Host, auto, close_loop


def concurrency(duration: float, **keys: object) -> dict:
    slots = CAPACITY * duration
    rule = {"metric": "in_flight", "per_replica": 0.7 * slots, "limit": slots, "duration": duration}
    return {"rules": [{"concurrency": rule}], "down": {"window": 30}, **keys}


def idle_start(chance: random.Random) -> tuple[bool, str]:
    """Traffic that begins after the controller does is no reason for a huge fleet."""
    need, quiet = chance.randint(8, 60), chance.choice([15, 30, 120, 600])
    run = close_loop(auto(), Host(initial=need), lambda t: need * CAPACITY * (t >= quiet), 2 * HOUR)
    return max(run.counts()) <= 2.5 * need, f"peak {max(run.counts())} for a need of {need}"


def absurd_reading(chance: random.Random) -> tuple[bool, str]:
    """One wrong reading, the very first included, is forgotten by the next day."""
    need, wrong, seed = chance.randint(10, 40), 10 ** chance.uniform(9, 13), chance.random()

    def second_day(at: float) -> float:
        noise = random.Random(seed)
        host = Host(initial=2 * need, distort=lambda t, seen: seen | {"arrivals": wrong} if t == at else seen)

        def wave(t: float) -> float:
            return need * CAPACITY * (1 + 0.5 * math.sin(2 * math.pi * t / DAY)) * noise.gauss(1, 0.05)

        return sum(close_loop(auto(max=5 * need), host, wave, 2 * DAY).counts(DAY))

    worst = max(second_day(at) for at in (15, 30, HOUR)) / second_day(-1)
    return worst <= 1.15, f"the second day costs {worst:.2f} times as much"


def sheds_only_what_cannot_wait(chance: random.Random) -> tuple[bool, str]:
    """Obeying `admit` loses nothing that the queue would have absorbed."""
    need, every = chance.randint(8, 40), chance.choice([420, 600, 900])

    def bursts(t: float) -> float:
        return need * CAPACITY * (1.5 if t % every >= every - 15 else 1)

    queued, shed = (close_loop(auto(), Host(initial=2 * need, sheds=s), bursts, DAY).loss for s in (False, True))
    return shed <= queued + 0.001, f"loses {shed:.2%} when shedding, {queued:.2%} when not"


def counts_what_it_sheds(chance: random.Random) -> tuple[bool, str]:
    """`budget_used` tells the truth when the loss comes from shedding."""
    need, hours = chance.randint(8, 40), {chance.randrange(2, 24) for _ in range(4)}

    def surges(t: float) -> float:
        return need * CAPACITY * (4 if t // HOUR in hours and t % HOUR < 300 else 1)

    run = close_loop(auto(loss=0.01), Host(initial=2 * need, sheds=True), surges, DAY)
    said, true = run.details["budget_used"], run.loss / 0.01
    return 0.67 * true <= said <= 1.5 * true, f"reports {said:.2f} of the budget used, against {true:.2f}"


def surge_with_quick_starts(chance: random.Random) -> tuple[bool, str]:
    """Where replicas start in seconds, a surge is answered in seconds."""
    need, factor = chance.randint(3, 20), chance.choice([2.5, 3, 5])
    host = Host(interval=1, startup=chance.choice([2, 3, 5]), max_wait=2, initial=need)
    run = close_loop(auto(max_wait=2, loss=0.01), host, lambda t: need * CAPACITY * (factor if t >= 900 else 1), 1_000)
    waited = next((n for n, count in enumerate(run.counts(900), 1) if count >= 0.95 * factor * need), math.inf)
    return waited <= 3, f"asks for enough after {waited} steps"


def late_actuator(chance: random.Random) -> tuple[bool, str]:
    """The controller's own zero, landing late, is not a person's pause."""
    busy = {n for n in range(DAY // 15) if chance.random() < 0.03}
    host = Host(startup=10, max_wait=300, initial=1, late=chance.randint(1, 3))
    drain = {"queue": {"backlog": "depth", "capacity": CAPACITY, "drain": 60}}
    documents = ({"min": 0, "down": {"window": 30}, "rules": [drain]}, auto(max_wait=300, min=0))
    runs = [close_loop(document, host, lambda t: 20.0 * (t // 15 in busy), DAY) for document in documents]
    paused = sum(decision.state == "paused" for run in runs for decision in run.decisions)
    return paused == 0, f"paused for {paused} steps"


def persons_pause(chance: random.Random) -> tuple[bool, str]:
    """A zero that it did not ask for is still respected."""
    controller = trimtab.Controller(trimtab.Policy.from_dict(auto(max_wait=300, min=0, max=50)))
    at, count, seen = chance.randint(40, 400), 1, {"arrivals": 30, "depth": 0}
    for step in range(at + 100):
        count = controller.step(t_ms=step * 15_000, replicas=count * (step < at), metrics=seen).desired
    return count == 0, f"asks for {count} after the pause"


def shedding_feeds_no_growth(chance: random.Random) -> tuple[bool, str]:
    """Under `concurrency`, shedding and growth do not drive each other."""
    base, factor = chance.randint(2, 6), chance.choice([4, 6])
    host = Host(interval=2, startup=10, slices=8, initial=2 * base, sheds=True)
    run = close_loop(concurrency(0.1), host, lambda t: base * CAPACITY * (factor if t >= 300.5 else 1), 600)
    need = math.ceil(base * factor / 0.7)
    return max(run.counts()) <= 2.5 * need, f"peak {max(run.counts())} for a need of {need}"


def gentle_wake(chance: random.Random) -> tuple[bool, str]:
    """A trickle wakes a few replicas, and requests that can wait for them are held."""
    rate = chance.uniform(0.03, 0.1) * CAPACITY
    host = Host(interval=2, startup=10, max_wait=30, duration=1, slices=8, initial=0, sheds=True)
    run = close_loop(concurrency(1, min=0), host, lambda _: rate, 120)
    return max(run.counts()) <= 3 and run.loss < 0.01, f"peak {max(run.counts())} for a need of 1, {run.loss:.0%} lost"


def slow_caller(chance: random.Random) -> tuple[bool, str]:
    """A host that calls far less often than `interval` says still gets to shrink."""
    rule = {"total": {"metric": "jobs", "per_replica": 30}}
    controller = trimtab.Controller(trimtab.Policy.from_dict({"max": 100, "rules": [rule]}))
    every, count = chance.choice([180, 300, 600]), 50
    for t in range(0, 6 * HOUR, every):
        count = controller.step(t_ms=t * 1000, replicas=count, metrics={"jobs": 30}).desired
    return count == 1, f"holds {count} for a need of 1 after six hours"


LOOPS = (
    idle_start,
    absurd_reading,
    sheds_only_what_cannot_wait,
    counts_what_it_sheds,
    surge_with_quick_starts,
    late_actuator,
    persons_pause,
    shedding_feeds_no_growth,
    gentle_wake,
    slow_caller,
)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("loop", LOOPS)
def test_the_loop_holds(loop, seed):
    holds, figure = loop(random.Random(f"{loop.__name__} {seed}"))
    assert holds, figure
