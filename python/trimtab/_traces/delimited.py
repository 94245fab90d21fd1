"""CSV as dashboards and spreadsheets save it: finds the separator and the header."""

import csv
import io
import re
from collections import Counter
from itertools import islice, takewhile, zip_longest

from .._native import split_csv
from ..errors import Error
from .table import Column, Table, is_time_name, unique_names

_HEAD_LINES = 200
_DELIMITERS = "\t;,|"
_DATA = re.compile(r"[-+]?[.,]?\d[\d\s.,:/+TZeE-]*|.*\d:\d\d.*")


def read_delimited(data: bytes) -> Table:
    if b"\0" in data:
        raise UnicodeError
    lines = [line.decode() for line in islice(io.BytesIO(data), _HEAD_LINES)]
    try:
        delimiter = _delimiter(lines)
        names, first = _header([_cells(line, delimiter) for line in lines])
    except csv.Error as error:
        raise Error(f"cannot be read as CSV: {error}", code="syntax") from None
    if b'"' in data:
        # A quote opens a cell even after spaces.
        data = re.sub(re.escape(delimiter).encode() + b' +"', lambda found: found[0][:1] + b'"', data)
    cells, rows = split_csv(data, ord(delimiter), first, names)
    columns = {name: Column(name, text, rows) for name, text in zip(unique_names(names), cells, strict=True)}
    return Table(columns, row_word="line", delimiter=delimiter)


def _cells(line: str, delimiter: str) -> list[str]:
    """A line's cells, up to the last that holds something. A comment has none."""
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    while cells and not cells[-1]:
        cells.pop()
    return [] if line.startswith(("#", "sep=")) else cells


def _delimiter(lines: list[str]) -> str:
    if lines and (declared := re.fullmatch(r'"?sep=([\t -~])"?\s*', lines[0])):
        return declared[1]
    filled = [line for line in lines if line.strip() and not line.startswith("#")]

    def lines_split(delimiter: str) -> int:
        return sum(len(next(csv.reader([line], delimiter=delimiter))) > 1 for line in filled if delimiter in line)

    # A comma may be a decimal mark, so another separator that splits most lines goes first.
    return next((delimiter for delimiter in _DELIMITERS if lines_split(delimiter) * 2 > len(filled)), ",")


def _header(rows: list[list[str]]) -> tuple[list[str], int]:
    """The columns' names, and how many lines come before the data."""
    filled = [(line, row) for line, row in enumerate(rows) if row]
    if not filled:
        raise Error("the file is empty", code="no-data")
    if filled[0][1][0] == "TimeSeries ID":
        # Google Cloud Monitoring gives each label a row above the data.
        labels = list(takewhile(lambda row: not re.search(r"\d:\d\d", row[1][0]), filled))
        columns = zip_longest(*(row[1:] for _, row in labels[1:] or labels), fillvalue="")
        return ["time", *(" ".join(filter(None, column)) for column in columns)], labels[-1][0] + 1
    is_data = [any(map(_DATA.fullmatch, row)) for _, row in filled]
    width = Counter(len(row) for _, row in reversed(filled)).most_common(1)[0][0]
    wide = [at for at, (_, row) in enumerate(filled) if len(row) >= width]
    worded = [at for at in wide if not is_data[at]]
    # Words below the first rows of numbers are a fault in the data, to be reported later.
    numeric = next((at for at in wide if is_data[at] and _DATA.fullmatch(filled[at][1][0])), len(filled))
    above = [at for at in worded if at < numeric and any(is_data[at + 1 : at + 2])]
    timed = [
        at
        for at, (_, row) in enumerate(filled[:numeric])
        if len(row) > 1 and (not is_data[at] or at in wide[:1]) and any(map(is_time_name, row))
    ]
    candidates = [at for at in timed if not is_data[at]] or timed or above or ([] if any(is_data) else worded)
    if not candidates:
        return [""] * width, filled[min(numeric, wide[0])][0]
    at = candidates[0]
    line, names = filled[at]
    if at + 1 in worded and at + 2 < len(filled) and not any(map(is_time_name, filled[at + 1][1][1:])):
        line, units = filled[at + 1]
        if units != names:
            names = [f"{name} ({unit})" if unit else name for name, unit in zip(names, units + names, strict=False)]
    return names, line + 1
