"""Reads the fields of one AWS object, and keeps a list of the values that the user has yet to supply."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._fields import Fields, Note
from .template import Template, Unknown, function_of, text_of

# Lets the translation go on past an unknown value, so that one message can ask for all of them.
_STAND_IN = "1"


@dataclass
class Notes:
    """What one translation is given beside the file, and what it has to tell the user."""

    settings: Mapping[str, Any]
    warnings: list[Note] = field(default_factory=list)
    # What is lacking, by the setting that supplies it.
    lacks: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)


class Properties(Fields):
    def __init__(self, value: object, path: str, template: Template, notes: Notes) -> None:
        super().__init__(value, path, notes.warnings)
        self.template, self.notes = template, notes

    def get(self, key: str) -> Any:
        return self._known(self.values.get(key), self.at(key))

    def _known(self, given: object, path: str) -> Any:
        if path in self.notes.settings and path not in self.template.parameters:
            return self.notes.settings[path]
        self.template.defaults.clear()
        value = self.template.value(given)
        self.notes.defaults.update(self.template.defaults)
        if not isinstance(value, Unknown):
            return value
        for name in value.needs or (path,):
            self.notes.lacks.setdefault(name, f"for {path}" if value.needs else "a reference that only a stack knows")
        return _STAND_IN

    def symbol(self, key: str) -> str:
        """A name or an identifier, which may stay a reference."""
        return text_of(self.template.value(self.values.get(key)))

    def symbols(self, key: str) -> list[str]:
        found = self.template.value(self.values.get(key))
        each = [self.template.value(entry) for entry in found] if isinstance(found, list) else [found]
        return [text_of(entry) for entry in each if entry is not None]

    def child(self, key: str) -> Properties:
        return Properties(self.get(key), self.at(key), self.template, self.notes)

    def entries(self, key: str) -> list[Properties]:
        found = {f"{self.at(key)}[{index}]": entry for index, entry in enumerate(self.items(key))}
        known = [(self._known(entry, path), path) for path, entry in found.items()]
        return [Properties(entry, path, self.template, self.notes) for entry, path in known if entry is not None]

    def identity(self, key: str) -> frozenset[tuple[str, ...]]:
        """What tells one list of names and values, such as a metric's dimensions, from another."""
        found = self.template.value(self.values.get(key))
        pairs = [self.template.value(entry) for entry in found] if isinstance(found, list) else []
        return frozenset(
            tuple(text_of(self.template.value(pair.get(part))) for part in ("Name", "Value"))
            for pair in pairs
            if isinstance(pair, Mapping) and not function_of(pair)
        )

    def signed(self, key: str) -> float:
        return self.number(key, least=-math.inf)

    def one_of(self, key: str, words: Mapping[str, str], default: str | None = None) -> str:
        """The native word for AWS's."""
        return words[self.choice(key, words, default)]

    def known(self, keys: str) -> Properties:
        self.only(*keys.split())
        return self

    def unused(self, keys: str, why: str) -> None:
        for key in keys.split():
            if self.template.value(self.values.get(key)) not in (None, []):
                self.ignored(key, f"ignored, as {why}")
