"""Durations as people write them, to and from whole milliseconds."""

from . import _native

# Reads `500ms`, `1.5m`, `1h30m`, `5 min`, a timedelta or a number of seconds, to the nearest millisecond.
to_ms = _native.duration_ms


def format_ms(ms: float) -> str:
    """The short, exact form that `to_ms` reads back: `90s`, `5m`, `1h30m`, `1500ms`."""
    return ("-" if ms < 0 else "") + _native.duration_text(abs(round(ms)))
