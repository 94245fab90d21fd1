"""The readers' choices and limits, and how their messages name them."""

from collections.abc import Iterable, Sequence

from .._durations import format_ms, to_ms
from ..errors import Error

KINDS = ("count", "rate", "counter", "event")
GAPS = ("interpolate", "hold", "zero", "error")
DECIMALS = (".", ",")
SCENARIOS = ("steady", "burst", "overload", "cold-start", "missing-metrics", "daily")
MAX_BINS = 10_000_000
MAX_BYTES = 512 * 2**20
_MAX_MS = 3650 * 86_400_000


def option(name: str) -> str:
    """An option as both Python and the command line spell it."""
    return f"{name}= (--{name})"


def listed(names: Iterable[object], limit: int = 30) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:limit]) + (f" and {len(quoted) - limit} more" if len(quoted) > limit else "")


def check_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise Error(f"expected one of {listed(choices)}, got {value!r}", name)


def positive_ms(value: object, field: str) -> int:
    ms = to_ms(value, field)
    if not 0 < ms <= _MAX_MS:
        raise Error(f"must be longer than zero and at most {format_ms(_MAX_MS)}", field)
    return ms


def check_bins(span_ms: int, bin_ms: int, advice: str) -> None:
    if span_ms > MAX_BINS * bin_ms:
        raise Error(
            f"{span_ms // bin_ms:,} bins of {format_ms(bin_ms)} are past the limit of {MAX_BINS:,}; {advice}",
            code="too-large",
        )
