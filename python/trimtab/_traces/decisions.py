"""The demand that a decision log has recorded."""

import numpy as np
import pandas as pd

from .._policy import Policy
from .._policy.uses import uses_in
from ..errors import Error
from .options import listed, option
from .table import Table, columns_of
from .times import Floats


def read_decisions(log: pd.DataFrame) -> Table:
    """From `read_log`'s table. Each metric becomes the whole fleet's, and the logged policies say what it measures."""
    if log.empty:
        raise Error("the log holds no decisions", code="no-data")
    series: dict[str, Floats] = {}
    measures, is_vague = {}, False
    for index, document in enumerate(log.attrs["policies"]):
        policy, rows = Policy.from_dict(document), log[log["policy"] == index]
        uses = list(uses_in(document, policy))
        for use in (next(use for use in uses if use.name == name) for name in policy.metrics):
            is_work = use.key in ("metric", "rate", "served", "backlog")
            measures[use.name] = use.measures if is_work else use.key
            is_vague = use.kind == "total" and measures[use.name] in (None, "backlog")
            sizes = [1] * len(rows) if use.spread == "total" else rows["ready"]
            cells = zip(rows[f"metric.{use.name}"], sizes, strict=True)
            totals = np.array([cell * size if isinstance(cell, float) else sum(cell) for cell, size in cells])
            values = series.setdefault(use.name, np.full(len(log), np.nan))
            values[log["policy"] == index] = totals / ((measures[use.name] == "rate" and use.counted_s) or 1)
    frame = pd.DataFrame({"t": _times(log), **series}, index=log.index).drop_duplicates("t", keep="last")
    table = Table(columns_of(frame), time="t", kinds=dict.fromkeys(series, "rate"))
    rates = [name for name, measure in measures.items() if measure == "rate"]
    if len(rates) == 1:
        table.column = rates[0]
    elif len(measures) == 1 and is_vague:
        table.warnings.append(f"{listed(measures)} is the log's only metric, and is taken to be work arriving a second")
    else:
        found = f"{listed(rates)} are rates" if rates else f"none of {listed(measures)} is known to be a rate of work"
        table.doubt = f"which of the log's metrics is the demand? Choose with {option('column')}; {found}"
    return table


def _times(log: pd.DataFrame) -> pd.Series | pd.Index:
    if log["time"].notna().all():
        return log["time"]
    # A host's clock may begin again when it restarts.
    steps = log["t_ms"].diff().fillna(0)
    return pd.to_timedelta(steps.mask(steps < 0, steps[steps > 0].median()).cumsum(), unit="ms")
