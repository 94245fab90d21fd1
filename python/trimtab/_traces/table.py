"""What every source becomes before its times and numbers are read."""

import re
from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

_TIME_NAME = re.compile(
    r"((unix|epoch|start|utc|local|event|sample|elapsed|bin) ?)?"
    r"(time|time ?stamp|date|date ?time|ts|t|ds|epoch|elapsed|seconds?|minutes?|hours?)"
    r"( (utc|local|unix|epoch|s|sec|seconds|ms|min|h))?"
)
_EMPTY = ("", "-", "--", "n/a", "#n/a", "na", "nan", "nat", "null", "none", "undefined", "no data")


@dataclass
class Table:
    frame: pd.DataFrame
    """Uniquely named columns. The index numbers the rows as the user would."""
    row_word: str = "row"
    delimiter: str | None = None
    # What the format itself says. The caller's options come first.
    time: str | None = None
    column: str | None = None
    kinds: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    bin_ms: int | None = None
    events: bool = False
    """Whether each row is a request."""
    parts: dict[str, slice] = field(default_factory=dict)
    """Where the series stand one below another in the column `value`: the rows of each."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Notes of data that was lost."""
    asked_bin_ms: int | None = None
    lacks_zone: bool = False

    def refuse(self, cells: pd.Series, bad: pd.Series, why: str) -> None:
        """Raises for the first bad cell, if there is one."""
        if bad.any():
            row = bad.index[bad][0]
            cell = "an empty cell" if pd.isna(cells[row]) else repr(str(cells[row])[:60])
            raise ValueError(f"{self.row_word} {row}: {cell} in column {cells.name!r} {why}")


def plain(name: str) -> str:
    """A column's name without case, punctuation or a bracketed unit."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\s[(\[][^()\[\]]*[)\]]$", "", name).casefold()))


def is_time_name(name: str) -> bool:
    return _TIME_NAME.fullmatch(plain(name)) is not None


def text_of(cells: pd.Series) -> pd.Series:
    """The cells that hold something, as trimmed text."""
    text = cells.dropna().astype(str).str.strip()
    return text[~text.str.lower().isin(_EMPTY)]


def unique_names(names: list[str]) -> list[str]:
    """Numbers the columns that have no name or share one."""
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name or 'column'} #{at}" for at, name in enumerate(names, 1)]
