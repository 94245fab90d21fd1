"""Reads a column of numbers, with the marks and units that dashboards and spreadsheets add."""

import re

import numpy as np
from numpy.typing import NDArray

from .options import option
from .table import Column, Table

_CELL = re.compile(r"([-+]?(?:\d(?:[\d.,' ]*\d)?\.?|[.,]\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s.,:+-][^\d]*)?", re.ASCII)
_WITH_MARK = {
    ".": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[,' ]\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[.' ]\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?"),
}
_PREFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "T": 1e12}
_PREFIXES |= {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}
_PREFIXED = re.compile(rf"({'|'.join(_PREFIXES)}) ?(|B|cores?|cpu|req\w*|[a-z]*ps|\w*/\w+)")


def holds_numbers(column: Column) -> bool:
    if column.kind != "O":
        return column.kind == "f" and not column.is_empty().all()
    head = column.take(np.arange(min(200, len(column.rows))))
    codes, cells = (head if any(head.shapes[1]) else column).shapes
    votes = np.array([1 if _CELL.fullmatch(cell) else -bool(cell) for cell in cells])
    return bool(votes.any() and votes[codes].sum() >= 0)


def read_numbers(
    table: Table, column: Column, decimal: str | None, *, is_time: bool = False
) -> tuple[NDArray[np.float64], str]:
    """The values, NaN where a cell is empty, and the unit written in the cells."""
    if column.kind == "f":
        return column.cells, ""
    parts = [_CELL.fullmatch(cell) for cell in column.shapes[1]]
    unread = [bool(cell) and not part for cell, part in zip(column.shapes[1], parts, strict=True)]
    table.refuse(column, column.by_row(unread), "is not a time" if is_time else "is not a number")
    digits = [part[1] if part else "" for part in parts]
    decimal = decimal or _decimal_mark(table, column, digits, is_time)
    malformed = [not _WITH_MARK[decimal].fullmatch(each) for each in digits]
    table.refuse(column, column.by_row(malformed), f"is not a number with {decimal!r} as its decimal mark")
    sizes, units = zip(*suffixes(column), strict=True)
    values = column.normalized.numbers(decimal)
    values *= column.by_row(sizes)
    counts = np.abs(values) > 0
    unit = next((each for each, part in zip(units, parts, strict=True) if part), "")
    if any(part and each != unit for each, part in zip(units, parts, strict=True)):
        names, numbered = np.unique(units, return_inverse=True)
        unit = str(names[np.bincount(numbered[column.shapes[0]], counts).argmax()])
        others = column.by_row([each != unit for each in units])
        table.refuse(column, others & counts, "is not a number in the same unit as the others")
    return values, unit


def read_amounts(table: Table, column: Column, decimal: str | None) -> tuple[NDArray[np.float64], str]:
    values, unit = read_numbers(table, column, decimal)
    table.refuse(column, (values < 0) | np.isinf(values), "is negative or infinite; correct or empty the cell")
    return values, unit


def suffixes(column: Column) -> list[tuple[float, str]]:
    """The size and the unit in each shape of cell: `K req/s` is 1000 `req/s`. A bare binary prefix counts bytes."""
    found = []
    for part in map(_CELL.fullmatch, column.shapes[1]):
        suffix = (part and part[2]) or ""
        match = None if re.match(r"m(sg|essage|ps)|u(ser|nit)", suffix) else _PREFIXED.fullmatch(suffix)
        found.append((_PREFIXES[match[1]], match[2] or "B" * match[1].endswith("i")) if match else (1.0, suffix))
    return found


def _decimal_mark(table: Table, column: Column, digits: list[str], is_time: bool) -> str:
    point, comma = (column.by_row([bool(form.fullmatch(each)) for each in digits]) for form in _WITH_MARK.values())
    if not (point.all() and comma.all()):
        return "." if point.mean() >= comma.mean() else ","
    # Every cell reads both ways, as 1,234 does. Another separator between cells suggests that the comma is taken.
    marks = {",": ".", None: ","}.get(table.delimiter, ".,")
    doubtful = column.by_row([not is_time and any(mark in each for mark in marks) for each in digits])
    if table.delimiter == "," and doubtful.any():
        # No writer of decimals gives both 980 and 1.200.
        ends_in_zero = np.round(column.normalized.numbers(".") * 1000) % 10 == 0
        doubtful = doubtful & ends_in_zero & any(re.fullmatch(r"[1-9]\d*", each) for each in digits)
    why = f"could have a decimal mark or a thousands mark; give the decimal mark with {option('decimal')}"
    table.refuse(column, doubtful, why)
    return "."
