"""Reads a manifest's fields, naming each by its path when it is wrong."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from reprlib import repr as brief
from typing import Any, NamedTuple

from .errors import Code, Error

MAX_COUNT = 2**31 - 1
# The findings that `check` makes of warnings. The last is for a file that its own autoscaler would not take.
NOT_MODELLED, IGNORED, REJECTED = "not-modelled", "ignored-field", "peer-rejects"


class Note(NamedTuple):
    """A warning about a file."""

    message: str
    code: str = NOT_MODELLED


class Fields:
    """One mapping in a manifest. A null is the same as an absent field."""

    def __init__(self, value: object, path: str = "", warnings: list[Note] | None = None) -> None:
        if value is not None and not isinstance(value, Mapping):
            raise Error(f"expected keys and values, got {brief(value)}", path)
        self.values: Mapping[str, Any] = value or {}
        self.given = value is not None
        self.path = path
        self.warnings = [] if warnings is None else warnings

    def at(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def error(self, key: str, problem: str, code: Code = "invalid") -> Error:
        if isinstance(value := self.get(key), str) and re.fullmatch(r"\$\{+\w+\}+", value):
            problem += "; give that variable a value first, as `oc process` or `envsubst` does"
        return Error(problem, self.at(key), code=code)

    def warn(self, key: str, problem: str, code: str = NOT_MODELLED) -> None:
        """With an empty key, the warning is of the mapping itself."""
        self.warnings.append(Note(f"{self.at(key) if key else self.path}: {problem}".removeprefix(": "), code))

    def ignored(self, key: str, problem: str) -> None:
        self.warn(key, problem, IGNORED)

    def get(self, key: str) -> Any:
        return self.values.get(key)

    def has(self, key: str) -> bool:
        return self.get(key) is not None

    def required(self, key: str) -> Any:
        if not self.has(key):
            raise self.error(key, "is required")
        return self.get(key)

    def child(self, key: str) -> Fields:
        return Fields(self.get(key), self.at(key), self.warnings)

    def items(self, key: str) -> list[Any]:
        entries = self.get(key)
        if entries is not None and not isinstance(entries, list | tuple):
            raise self.error(key, f"expected a list, got {brief(entries)}")
        return list(entries or [])

    def children(self, key: str) -> list[Fields]:
        return [Fields(entry, f"{self.at(key)}[{index}]", self.warnings) for index, entry in enumerate(self.items(key))]

    def text(self, key: str, default: str | None = None) -> str:
        value = self.required(key) if default is None or self.has(key) else default
        if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
            raise self.error(key, f"expected text, got {brief(value)}")
        return str(value)

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        value = self.text(key, default)
        if value not in choices:
            raise self.error(key, f"expected one of {', '.join(choices)}, got {brief(value)}")
        return value

    def whole(self, key: str, default: int | None = None, *, least: int = 0, most: int = MAX_COUNT) -> int:
        """Required unless it has a default."""
        value = given = self.required(key) if default is None or self.has(key) else default
        quoted = isinstance(value, str) and re.fullmatch(r"\s*[+-]?[0-9]{1,18}\s*", value)
        if quoted or (isinstance(value, float) and value.is_integer()):
            value = int(value)
        if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
            raise self.error(key, f"expected a whole number from {least} to {most}, got {brief(given)}")
        return int(value)

    def seconds(self, key: str, default: int | None = None, least: int = 0) -> int:
        """Up to the 49 days that the core's durations hold."""
        return self.whole(key, default, least=least, most=49 * 86_400)

    def number(self, key: str, default: float | None = None, least: float = 0, most: float = math.inf) -> float:
        """A finite number, also in quotes. Required unless it has a default."""
        given = self.required(key) if default is None or self.has(key) else default
        try:
            value = float(self.text(key, str(given)))
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and least <= value <= most):
            span = f" from {least:g} to {most:g}" if most < math.inf else f", {least:g} or more"
            raise self.error(key, f"expected a number{span if least > -math.inf else ''}, got {brief(given)}")
        return value

    def flag(self, key: str, default: bool) -> bool:
        """True or false, also in quotes and in Go's other spellings."""
        word = str(self.get(key) if self.has(key) else default).strip().lower()
        if word not in ("true", "t", "1", "false", "f", "0"):
            raise self.error(key, f"expected true or false, got {brief(self.get(key))}")
        return word in ("true", "t", "1")

    def only(self, *known: str) -> Fields:
        """Warns of every other key, so that none is silently dropped."""
        for key in self.values:
            if key not in known:
                close = get_close_matches(str(key)[:100], known, n=1, cutoff=0.8)
                self.ignored(str(key), "unknown field, ignored" + (f"; did you mean {close[0]}?" if close else ""))
        return self
