"""Reads a column of numbers, with the marks and units that dashboards and spreadsheets add."""

import re

import numpy as np
import pandas as pd

from .options import option
from .table import Table, text_of

_CELL = r"^([-+]?(?:\d(?:[\d.,' ]*\d)?\.?|[.,]\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s.,:+-][^\d]*)?$"
_WITH_POINT = r"[-+]?(?:[1-9]\d{0,2}(?:[,' ]\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"
_WITH_COMMA = r"[-+]?(?:[1-9]\d{0,2}(?:[.' ]\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?"
_PREFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9, "T": 1e12}
_PREFIXES |= {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}
_PREFIXED = re.compile(rf"({'|'.join(_PREFIXES)}) ?(|B|cores?|cpu|req\w*|[a-z]*ps|\w*/\w+)")


def holds_numbers(cells: pd.Series) -> bool:
    if cells.dtype.kind in "iufbMm":
        return cells.dtype.kind in "iuf" and bool(cells.notna().any())
    head = _normal(text_of(cells.head(200)))
    head = head if len(head) else _normal(text_of(cells))
    return bool(len(head)) and bool(head.str.match(_CELL).mean() >= 0.5)


def read_numbers(
    table: Table, cells: pd.Series, decimal: str | None, *, is_time: bool = False
) -> tuple[pd.Series, str]:
    """The values, NaN where a cell is empty, and the unit written in the cells."""
    if cells.dtype.kind in "iuf":
        return pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index, name=cells.name), ""
    text = text_of(cells)
    is_plain = text.str.fullmatch(r"\d+" if decimal == "," or table.delimiter == ";" else r"\d+(?:\.\d*)?").all()
    if is_plain and (
        decimal or not text.str.contains(".", regex=False).any() or not text.str.fullmatch(_WITH_COMMA).all()
    ):
        return text.astype(float).reindex(cells.index), ""
    parts = _normal(text).str.extract(_CELL)
    table.refuse(cells, parts[0].isna(), "is not a time" if is_time else "is not a number")
    digits = parts[0].rename(str(cells.name))
    decimal = decimal or _decimal_mark(table, digits, is_time)
    well_formed = digits.str.fullmatch(_WITH_POINT if decimal == "." else _WITH_COMMA)
    table.refuse(cells, ~well_formed, f"is not a number with {decimal!r} as its decimal mark")
    values = digits.str.replace(f"[^-+eE0-9{decimal}]", "", regex=True).str.replace(",", ".").astype(float)

    suffixes = parts[1].fillna("")
    meanings = {suffix: split_unit(suffix) for suffix in suffixes.unique()}
    units = suffixes.map(lambda suffix: meanings[suffix][1])
    usual = units[values != 0].mode()
    unit = str(usual.iloc[0]) if len(usual) else ""
    table.refuse(cells, (units != unit) & (values != 0), "is not a number in the same unit as the others")
    return (values * suffixes.map(lambda suffix: meanings[suffix][0])).reindex(cells.index).rename(
        str(cells.name)
    ), unit


def split_unit(suffix: str) -> tuple[float, str]:
    """`K req/s` is 1000 `req/s`. A bare binary prefix counts bytes."""
    match = _PREFIXED.fullmatch(suffix)
    if not match or re.match(r"m(sg|essage|ps)|u(ser|nit)", suffix):
        return 1.0, suffix
    return _PREFIXES[match[1]], match[2] or ("B" if match[1].endswith("i") else "")


def _normal(text: pd.Series) -> pd.Series:
    return text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-").str.replace("\u2019", "'")


def _decimal_mark(table: Table, digits: pd.Series, is_time: bool) -> str:
    point, comma = digits.str.fullmatch(_WITH_POINT), digits.str.fullmatch(_WITH_COMMA)
    if not (point.all() and comma.all()):
        return "." if point.sum() >= comma.sum() else ","
    # Every cell reads both ways, as 1,234 does. Another separator between cells suggests that the comma is taken.
    doubtful = digits.str.contains("[.,]" if table.delimiter else ",")
    if table.delimiter == ",":
        # No writer of decimals gives both 980 and 1.200.
        doubtful = digits.str.fullmatch(r"\d+\.\d\d0") & bool(digits.str.fullmatch(r"[1-9]\d*").any())
    if not is_time:
        why = f"could have a decimal mark or a thousands mark; give the decimal mark with {option('decimal')}"
        table.refuse(digits, doubtful, why)
    return "."
