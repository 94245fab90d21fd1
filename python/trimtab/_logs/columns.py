"""A table's columns while it is being read: packed, so that a row takes about as much room as it does in the log."""

import math
from array import array
from typing import Any

import numpy as np
import pandas as pd

# For each of `array`'s types, the number that stands for none.
_ABSENT = {"I": 2**32 - 1, "q": -(2**63), "d": math.nan}


class Numbers:
    def __init__(self, code: str, dtype: str, absent_rows: int = 0) -> None:
        self._dtype, self._absent = dtype, _ABSENT[code]
        self.packed: array[Any] = array(code, [self._absent]) * absent_rows

    def append(self, value: Any) -> None:
        self.packed.append(self._absent if value is None else value)

    def unpacked(self) -> Any:
        packed = np.asarray(self.packed)
        numbers = packed.astype(self._dtype.lower(), copy=False)
        return pd.arrays.IntegerArray(numbers, packed == self._absent) if self._dtype == "Int64" else numbers


class Readings(Numbers):
    """Each row has a number, or a list with one for each replica. A negative number is a missing one."""

    def __init__(self, absent_rows: int) -> None:
        super().__init__("d", "float64", absent_rows)
        self._listing_rows = array("q")
        self._lists: list[array[float]] = []

    def append(self, value: float | list[float] | None) -> None:
        if isinstance(value, list):
            self._listing_rows.append(len(self.packed))
            self._lists.append(array("d", value))
        self.packed.append(value if isinstance(value, float) and value >= 0 else math.nan)

    def unpacked(self) -> Any:
        if not self._lists:
            return super().unpacked()
        cells = super().unpacked().astype(object)
        for row in reversed(self._listing_rows):
            cells[row] = [number if number >= 0 else math.nan for number in self._lists.pop()]
        return pd.Series(cells, dtype=object, copy=False)


class Labels:
    """Text, lists or dicts, of which few differ. Rows that are equal share one object."""

    def __init__(self, dtype: str) -> None:
        self._dtype = dtype
        self._codes = array("I")
        self._distinct: dict[str, tuple[int, Any]] = {}
        self._latest: tuple[int, Any] = 0, self

    def append(self, value: Any) -> None:
        if value != self._latest[1]:
            self._latest = self._distinct.setdefault(repr(value), (len(self._distinct), value))
        self._codes.append(self._latest[0])

    def unpacked(self) -> Any:
        distinct = pd.Series([value for _, value in self._distinct.values()], dtype=self._dtype)
        return pd.Series(distinct.array.take(np.asarray(self._codes)), dtype=self._dtype, copy=False)
