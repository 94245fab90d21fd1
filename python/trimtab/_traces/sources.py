"""Turns a file, an array or a frame into a table."""

import io
import os
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._files import read_whole
from .._logs.sink import is_log
from .._logs.table import read_log
from ..errors import Error
from .decisions import read_decisions
from .delimited import read_delimited
from .logs import is_access_log, read_access_log
from .options import MAX_BYTES
from .replies import is_reply, read_json, read_reply
from .table import Table, columns_of, is_time_name
from .unread import refuse_unread_file

_HEAD_BYTES = 2**16


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def label_of(source: Any) -> str:
    """What messages call the source."""
    return os.fspath(source) if is_path(source) else "trace"


def name_of(source: Any) -> str:
    return re.sub(r"(?i)(\.(csv|tsv|txt|json|jsonl|ndjson|jtl|log|parquet|gz))+$", "", Path(label_of(source)).name)


def open_table(source: Any) -> Table:
    return _from_file(Path(source).expanduser()) if is_path(source) else _from_memory(source)


def _from_file(path: Path) -> Table:
    try:
        data = read_whole(path, MAX_BYTES, "export fewer series or a wider step")
    except OSError as error:
        raise Error(f"cannot be read: {error.strerror}") from None
    if data.startswith(b"PAR1"):
        try:
            return _from_memory(pd.read_parquet(io.BytesIO(data)))
        except ImportError:
            raise Error("reading Parquet needs pyarrow: pip install 'trimtab[parquet]'", code="unsupported") from None
        except OSError as error:
            raise Error(f"cannot be read as Parquet: {error}", code="syntax") from None
    refuse_unread_file(data)
    if b"\0" in data[:_HEAD_BYTES] and is_log(io.BytesIO(data)):
        return read_decisions(read_log(data))
    data = data.removeprefix(BOM_UTF8)
    if b"\r" in data:
        for ending in (b"\r\r\n", b"\r\n", b"\r"):
            data = data.replace(ending, b"\n")
    # A log holds whatever bytes its clients sent.
    if is_access_log(data[:_HEAD_BYTES].decode(errors="replace")):
        return read_access_log(data.decode(errors="replace"))
    try:
        is_json = ".json" in path.name.lower() or re.match(rb'\s*(\{\s*["}]|\[\s*[\[{\]\d])', data)
        return read_json(data.decode()) if is_json else read_delimited(data)
    except UnicodeError:
        raise Error("this is not UTF-8 text; save it as CSV UTF-8", code="unsupported") from None


def _from_memory(source: Any) -> Table:
    first = source[0] if isinstance(source, list) and source else None
    if isinstance(source, bytes) or (isinstance(first, str | os.PathLike) and os.path.isfile(first)):
        source = read_log(source)
    if isinstance(source, pd.DataFrame) and "policies" in source.attrs and "policy" in source:
        return read_decisions(source)
    if isinstance(source, Mapping) and is_reply(source):
        return read_reply(source)
    if type(source).__module__.partition(".")[0] == "polars":
        source = source.collect() if hasattr(source, "collect") else source
        source = source.to_frame() if hasattr(source, "to_frame") else source
        source = {column.name: _from_polars(column) for column in source.get_columns()}
    if isinstance(source, pd.Series):
        source = source.to_frame("value" if source.name is None else source.name)
    if not isinstance(source, pd.DataFrame | Mapping | np.ndarray | list | tuple | range):
        raise Error(f"expected a path, an array, a Series or a frame, got {type(source).__name__}")
    frame = pd.DataFrame(source)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = pd.Index(["value"] if frame.shape[1] == 1 else [""] * frame.shape[1])
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if frame.index.dtype.kind in "Mm" or any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif frame.index.dtype.kind not in "iu" and not any(is_time_name(str(name)) for name in frame.columns):
        frame = frame.rename_axis("time").reset_index()
    return Table(columns_of(frame.reset_index(drop=True)))


def _from_polars(column: Any) -> Any:
    """Goes through NumPy, which unlike `to_pandas` needs no pyarrow. Zoned times come out as UTC."""
    values = pd.Series(column.to_numpy())
    return values.dt.tz_localize("UTC") if getattr(column.dtype, "time_zone", None) else values
