"""Start-up time, from how far the ready count trails the requested one."""

import numpy as np

from .._durations import format_ms
from .history import History

_MAX_MS = 3_600_000
_MIN_GROWTHS = 3


def fit_startup_ms(history: History) -> int | None:
    """None if the fleet grew too seldom. It is good to a step of the history."""
    requested, ready = history["replicas"], history["ready"]
    if (np.diff(requested) > 0).sum() < _MIN_GROWTHS:
        return None
    # With a start-up of `rows`, the ready count is the least that was requested in that many rows.
    expected, errors = requested, []
    for _ in range(min(_MAX_MS // history.step_ms, len(history) // 2, 1000) + 2):
        errors.append(np.nansum(np.abs(np.fmin(expected, requested) - ready)))
        expected = np.fmin(expected, np.append(expected[:1], expected[:-1]))
    rows = int(np.argmin(errors))
    if rows == len(errors) - 1:
        return None
    # Absolute errors rise in straight lines on both sides of their least, which may lie between two rows.
    sooner, least, later = errors[rows - 1] if rows else None, errors[rows], errors[rows + 1]
    if later == least:
        return None
    if sooner is None:
        between = least / (least + later)
    else:
        between = (sooner - later) / (sooner + later) * min(2 * least / min(sooner, later), 1) / 2
    return round(float(rows + between) * history.step_ms / 1000) * 1000


def startup_facts(startup_ms: int | None, step_ms: int) -> tuple[dict[str, str], dict[str, str]]:
    """As fitted, and at the late end of its range."""
    if startup_ms is None:
        return {}, {}
    # The model's tick must divide it, and no history is finer than its step.
    unit_ms = 15_000 if step_ms % 15_000 == 0 else 1000
    whole_ms = round(startup_ms / unit_ms) * unit_ms
    return {"startup": format_ms(whole_ms)}, {"startup": format_ms(whole_ms + -(-step_ms // unit_ms) * unit_ms)}
