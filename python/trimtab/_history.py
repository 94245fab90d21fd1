"""Past demand, in the forms that `Controller.prime` takes."""

from typing import Any

from .errors import Error


def as_pairs(history: Any) -> Any:
    """A trace or a pandas series as pairs of Unix milliseconds and a reading. Anything else is left as it is."""
    if hasattr(history, "bin_ms"):
        history = history.to_pandas()["rate"]
    if not hasattr(history, "iloc"):
        return history
    if history.ndim != 1:
        raise Error(f"pick the column that holds demand, from {list(history.columns)}", "history")
    if history.index.dtype.kind != "M":
        raise Error("needs calendar time, to tell the time of day", "history")
    history = history.sort_index()
    return zip(history.index.as_unit("ms").asi8.tolist(), history.astype(float).tolist(), strict=True)
