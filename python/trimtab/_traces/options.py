"""The readers' choices and limits, and how their messages name them."""

from collections.abc import Iterable, Sequence

from .._durations import format_ms, to_ms

KINDS = ("count", "rate", "counter", "event")
GAPS = ("interpolate", "hold", "zero", "error")
DECIMALS = (".", ",")
SCENARIOS = ("steady", "burst", "overload", "cold-start", "missing-metrics", "daily")
MAX_BINS = 10_000_000
MAX_BYTES = 512 * 2**20
_LONGEST_MS = 3650 * 86_400_000


def option(name: str) -> str:
    """An option as both Python and the command line spell it."""
    return f"{name}= (--{name})"


def listed(names: Iterable[object], most: int = 30) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def check_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise ValueError(f"{name}: expected one of {listed(choices)}, got {value!r}")


def positive_ms(value: object, field: str) -> int:
    ms = to_ms(value, field)
    if not 0 < ms <= _LONGEST_MS:
        raise ValueError(f"{field}: must be longer than zero and at most {format_ms(_LONGEST_MS)}")
    return ms


def check_bins(span_ms: int, bin_ms: int, advice: str) -> None:
    if span_ms > MAX_BINS * bin_ms:
        raise ValueError(
            f"{span_ms // bin_ms:,} bins of {format_ms(bin_ms)} are past the limit of {MAX_BINS:,}; {advice}"
        )
