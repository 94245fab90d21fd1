"""Figures and names as people read them."""

import re

from ._durations import format_ms


def amount(value: float) -> str:
    if value >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if value >= 99.95 else f"{round(value, 6):.3g}"


def percent(share: float) -> str:
    return "<0.0001%" if 0 < share < 1e-6 else f"{share * 100:.3g}%"


def span(seconds: float) -> str:
    """A length of time, to its two largest units."""
    unit = 3600 if seconds >= 86_400 else 60 if seconds >= 3600 else 1 if seconds >= 1 else 0.001
    return format_ms(round(round(seconds / unit) * unit * 1000))


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else re.sub('y$', 'ie', noun) + 's'}"
