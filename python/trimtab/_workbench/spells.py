"""Finds the spells in which the fleet was behind, as slices of its ticks, and what kept it there."""

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._words import percent

REASONS, ALERTS = _native.reason_and_alert_names()

# The share of a tick's requests that must be slow for it to belong to a spell.
_MUCH = 0.05
_HOLDING_BACK = {
    "maximum": "at the maximum",
    "cap": "at a rule's cap",
    "up_limit": "held by the rate limit on growing",
    "up_window": "held by the up window",
    "up_cooldown": "held by the up cooldown",
    "signal_missing": "without a reading",
    "fallback": "on a fallback count",
    "futile_growth": "not growing, since that had not helped",
    "warming": "waiting for replicas to warm",
    "paused": "paused",
}


def _edges(rows: NDArray[np.void]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """In each tick of a spell, work was left waiting or lost, or much of it was slow."""
    behind = (rows["backlog"] > 0) | (rows["lost"] > 0) | (rows["slow"] > _MUCH * rows["served"])
    edges = np.flatnonzero(np.diff(behind, prepend=False, append=False))
    return edges[::2], edges[1::2]


def harm(rows: NDArray[np.void]) -> NDArray[np.float64]:
    """Slow work or, failing that, lost work or the backlog."""
    return next((rows[name] for name in ("slow", "lost") if rows[name].any()), rows["backlog"])


def slow_shares(rows: NDArray[np.void]) -> NDArray[np.float64]:
    """Of the requests that were served or lost in each tick."""
    ended = rows["served"] + rows["lost"]
    return np.asarray(rows["slow"] / np.where(ended > 0, ended, 1))


def worst_spell(rows: NDArray[np.void]) -> slice | None:
    firsts, ends = _edges(rows)
    if not len(firsts):
        return None
    worst = np.add.reduceat(harm(rows), firsts).argmax()
    return slice(int(firsts[worst]), int(ends[worst]))


def spell_at(rows: NDArray[np.void], tick: int) -> slice | None:
    firsts, ends = _edges(rows)
    found = np.flatnonzero((firsts <= tick) & (tick < ends))
    return slice(int(firsts[found[0]]), int(ends[found[0]])) if len(found) else None


def causes(rows: NDArray[np.void], offered: NDArray[np.float64], each: float) -> str:
    """What a spell's time went on. `each` is the most that one replica serves in a tick."""
    codes = {name: code for code, name in REASONS.items()}
    starting = rows["ready"] < rows["desired"]
    queued = (rows["slow"] > 0) & (rows["lost"] == 0) & (np.append(0, rows["backlog"][:-1]) == 0)
    tests = [
        ("keeping up, but with too little to spare", (rows["backlog"] == 0) & (offered < rows["capacity"]) & queued),
        ("catching up", offered < rows["capacity"]),
        ("with enough replicas ready, but not serving in full", offered < rows["ready"] * each),
        ("waiting for replicas to start", starting & (offered <= rows["desired"] * each)),
        *((words, rows["reason"] == codes[name]) for name, words in _HOLDING_BACK.items()),
        ("growing in steps that were too small", starting),
        ("with the rules asking for no more", np.ones(len(rows), bool)),
    ]
    shares = np.bincount(np.argmax([holds for _, holds in tests], axis=0)) / len(rows)
    largest = [index for index in np.argsort(-shares, kind="stable")[:3] if shares[index] >= 0.05]
    return ", ".join(f"{percent(round(shares[index], 2))} {tests[index][0]}" for index in largest)
