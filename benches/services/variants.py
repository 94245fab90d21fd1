"""The same conditions with other traffic, sizes, start-up times and incidents."""

from dataclasses import replace
from random import Random

import model as m
from model import DAY, HOUR, MINUTE, Event, Llm, Scenario

TRACES = ("ms-mongodb-01", "ms-mongodb-04", "worldcup98")
MOST_LLM_REPLICAS = 250


def vary_event(event: Event, scale: float, shift: float, chance: Random) -> Event:
    stretch = chance.choice([0.3, 1, 2]) if 15 * MINUTE < event.length < DAY else 1
    is_moved = event.start > 2 * DAY and not event.every
    value = max(2, round(event.value * scale)) if event.column == m.QUOTA else event.value
    if event.length > DAY and event.column in (m.ERRORS, m.WORK):
        value *= chance.choice([0.8, 1, 1.3])
    return event._replace(
        start=event.start + shift * is_moved, length=event.length * stretch // MINUTE * MINUTE, value=value
    )


def vary(scenario: Scenario, chance: Random) -> Scenario:
    service, is_llm = scenario.service, isinstance(scenario.service, Llm)
    scales = [1] if scenario.size < 1 else [0.5, 1, 2] if is_llm or scenario.size > 100 else [0.2, 0.5, 1.5, 4]
    scale, shift = chance.choice(scales), chance.uniform(-6, 20) * HOUR // MINUTE * MINUTE
    most = int(1.5 * scenario.most * max(scale, 1))
    if not isinstance(service, Llm):
        service = service._replace(database_replicas=service.database_replicas * scale)
    return replace(
        scenario,
        service=service,
        trace=chance.choice(TRACES),
        size=scenario.size * scale,
        most=min(most, MOST_LLM_REPLICAS) if is_llm else most,
        startup=scenario.startup if is_llm else chance.choice([30, 60, 120]),
        events=tuple(vary_event(event, scale, shift, chance) for event in scenario.events),
        restart_at=scenario.restart_at + shift,
    )
