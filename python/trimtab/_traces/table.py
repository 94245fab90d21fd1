"""What every source becomes before its times and numbers are read."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._native import Text
from ..errors import Error

_TIME_NAME = re.compile(
    r"((unix|epoch|start|utc|local|event|sample|elapsed|bin) ?)?"
    r"(time|time ?stamp|date|date ?time|ts|t|ds|epoch|elapsed|seconds?|minutes?|hours?)"
    r"( (utc|local|unix|epoch|s|sec|seconds|ms|min|h))?"
)
_EMPTY = {"", "-", "--", "n/a", "#n/a", "na", "nan", "nat", "null", "none", "undefined", "no data"}


@dataclass
class Column:
    name: str
    cells: Any
    """`Text`, an array of floats, or a pandas index of times."""
    rows: NDArray[Any]
    """The rows' numbers, as the user would count them."""

    @property
    def kind(self) -> str:
        """NumPy's letter for the cells' type."""
        return "O" if isinstance(self.cells, Text) else str(self.cells.dtype.kind)

    @cached_property
    def text(self) -> Text:
        if self.kind == "f":
            return Text([np.format_float_positional(cell, trim="-") for cell in self.cells])
        return self.cells if self.kind == "O" else Text(list(map(str, self.cells)))

    @cached_property
    def normalized(self) -> Text:
        return self.text.normalized() or self.text

    @cached_property
    def shapes(self) -> tuple[NDArray[np.uint32], list[str]]:
        """Each row's shape, and a cell of each shape. Cells of one shape differ only in their digits."""
        codes, examples = self.normalized.group(by_shape=True)
        return codes, ["" if cell.lower() in _EMPTY else cell for cell in examples]

    def by_row(self, by_shape: Sequence[Any]) -> NDArray[Any]:
        """Gives each row its shape's value. If all have the same, that one is left for NumPy to broadcast."""
        return np.array(by_shape[:1]) if len(set(by_shape)) == 1 else np.array(by_shape)[self.shapes[0]]

    def is_empty(self) -> NDArray[np.bool_]:
        return self.by_row([not cell for cell in self.shapes[1]]) if self.kind == "O" else pd.isna(self.cells)

    def take(self, places: NDArray[np.intp]) -> Column:
        return Column(self.name, self.cells.take(places), self.rows[places])

    def cell(self, place: int) -> str:
        return self.take(np.array([place])).text.head(1)[0]

    def head(self, count: int) -> list[str]:
        """Of the first cells, those that hold something."""
        first = self if self.kind == "O" else self.take(np.arange(min(count, len(self.rows))))
        return [cell for cell in first.text.head(count) if cell.lower() not in _EMPTY]


@dataclass
class Table:
    columns: dict[str, Column]
    row_word: str = "row"
    delimiter: str | None = None
    # What the format itself says. The caller's options come first.
    time: str | None = None
    column: str | None = None
    doubt: str | None = None
    """Why the caller has to name the column."""
    kinds: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    bin_ms: int | None = None
    query: str = ""
    events: bool = False
    """Whether each row is a request."""
    parts: dict[str, NDArray[np.intp]] = field(default_factory=dict)
    """Where the series stand one below another in the column `value`: the places of each."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Notes of data that was lost, or may be misread."""
    asked_bin_ms: int | None = None
    lacks_zone: bool = False

    @property
    def rows(self) -> NDArray[Any]:
        return next((column.rows for column in self.columns.values()), np.arange(0))

    def keep(self, places: NDArray[np.intp]) -> None:
        self.columns = {name: column.take(places) for name, column in self.columns.items()}

    def error(self, row: int, problem: str) -> Error:
        return Error(problem, line=int(row)) if self.row_word == "line" else Error(f"{self.row_word} {row}: {problem}")

    def refuse(self, column: Column, bad: NDArray[np.bool_], why: str) -> None:
        """Raises for the first bad cell, if there is one."""
        if bad.any():
            cell = column.cell(place := int(bad.argmax()))
            shown = "an empty cell" if cell.lower() in _EMPTY else repr(cell[:60])
            raise self.error(column.rows[place], f"{shown} in column {column.name!r} {why}")


def columns_of(frame: pd.DataFrame) -> dict[str, Column]:
    """The frame's index numbers the rows."""
    names, rows = unique_names(list(map(str, frame.columns))), frame.index.to_numpy()
    return {name: Column(name, _cells(cells), rows) for name, (_, cells) in zip(names, frame.items(), strict=True)}


def _cells(cells: pd.Series) -> Any:
    if cells.dtype.kind in "Mm":
        return pd.DatetimeIndex(cells) if cells.dtype.kind == "M" else pd.TimedeltaIndex(cells)
    return (
        cells.to_numpy(float, na_value=np.nan)
        if cells.dtype.kind in "iuf"
        else Text(list(map(str, cells.to_numpy(object, na_value=""))))
    )


def plain(name: str) -> str:
    """A column's name without case, punctuation or a bracketed unit."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"\s[(\[][^()\[\]]*[)\]]$", "", name).casefold()))


def is_time_name(name: str) -> bool:
    return _TIME_NAME.fullmatch(plain(name)) is not None


def mostly(pattern: str, cells: list[str]) -> bool:
    return 2 * sum(map(bool, map(re.compile(pattern).fullmatch, cells))) > len(cells)


def unique_names(names: list[str]) -> list[str]:
    """Numbers the columns that have no name or share one."""
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name or 'column'} #{at}" for at, name in enumerate(names, 1)]
