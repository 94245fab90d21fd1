"""Works out a CloudFormation template's values, as far as that is possible without a stack."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._documents import Document
from ...errors import Error

_MAX_WORK = 10_000
_MAX_DEPTH = 40
_MAX_TEXT_LENGTH = 10_000
_VARIABLE = re.compile(r"\$\{([^!}][^}]*)\}")
# CloudFormation's dynamic references, and the variables of tools that generate templates.
_FILLED_IN_LATER = re.compile(r"\{\{resolve:|\$\{")


@dataclass(frozen=True)
class Unknown:
    """A value that only a stack knows. Equal references have equal `text`."""

    text: str
    # The parameters and conditions whose values would settle it.
    needs: tuple[str, ...] = ()


def text_of(value: object) -> str:
    if isinstance(value, Unknown):
        return value.text
    if isinstance(value, Mapping | list):
        return "?"
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def function_of(value: object) -> tuple[str, Any] | None:
    if isinstance(value, Mapping) and len(value) == 1:
        ((name, argument),) = value.items()
        if name in ("Ref", "Condition") or str(name).startswith("Fn::"):
            return name.removeprefix("Fn::"), argument
    return None


def section(document: Document, key: str) -> Mapping[str, Any]:
    found = document.get(key)
    return found if isinstance(found, Mapping) else {}


class Template:
    """Values are worked out when they are asked for, so the rest of a template may hold anything."""

    def __init__(self, document: Document, settings: Mapping[str, Any]) -> None:
        self.parameters, self.conditions = section(document, "Parameters"), section(document, "Conditions")
        self.mappings = section(document, "Mappings")
        self.settings = settings
        # The parameters' defaults that have been read since this was last cleared.
        self.defaults: dict[str, str] = {}
        self._work = 0

    def value(self, given: object, depth: int = 0) -> Any:
        """Resolves the outermost function. What is inside a list or a mapping stays as it is."""
        self._work = self._work + 1 if depth else 0
        if depth > _MAX_DEPTH or self._work > _MAX_WORK:
            raise Error("the template's functions are circular, or nested too deeply")
        if isinstance(given, str) and _FILLED_IN_LATER.search(given):
            return Unknown(given)
        if (function := function_of(given)) is None:
            return given
        try:
            return self._call(*function, depth + 1)
        except (TypeError, LookupError):
            return Unknown(f"${{{function[0]}}}")

    def holds(self, condition: object, depth: int = 0) -> bool | Unknown:
        name = text_of(condition)
        if name in self.settings and name not in self.parameters:
            return text_of(self.settings[name]).lower() == "true"
        found = self.value(self.conditions.get(name, Unknown(name)), depth)
        if isinstance(found, Unknown):
            return Unknown(name, found.needs or (name,))
        return text_of(found).lower() == "true"

    def _call(self, name: str, argument: Any, depth: int) -> Any:
        if name == "Ref":
            return self._reference(text_of(argument), depth)
        if name == "Condition":
            return self.holds(argument, depth)
        if name == "If":
            holds = self.holds(argument[0], depth)
            return holds if isinstance(holds, Unknown) else self.value(argument[1 if holds else 2], depth)
        if name == "Sub":
            text, own = (argument, {}) if isinstance(argument, str) else (argument[0], dict(argument[1]))
            # Splitting leaves text in the even places and names in the odd ones.
            parts = enumerate(_VARIABLE.split(text))
            return _joined("", [self.value(own.get(p, {"Ref": p}), depth) if at % 2 else p for at, p in parts])
        given = [self.value(each, depth) for each in (argument if isinstance(argument, list) else [argument])]
        unknown = [each for each in given if isinstance(each, Unknown)]
        if name == "GetAtt":
            return Unknown(f"${{{'.'.join(map(text_of, given))}}}")
        if name in ("And", "Or") and any(each is (name == "Or") for each in given):
            return name == "Or"
        if not unknown and (known := self._of_known(name, given, depth)) is not None:
            return known
        needs = () if name == "ImportValue" else tuple(need for each in unknown for need in each.needs)
        return Unknown(f"${{{name} {' '.join(map(text_of, given))[:_MAX_TEXT_LENGTH]}}}", needs)

    def _of_known(self, name: str, given: list[Any], depth: int) -> Any:
        match name, given:
            case "Equals", [left, right]:
                return text_of(left) == text_of(right)
            case "Not", [holds]:
                return not holds
            case "And" | "Or", _:
                return name == "And"
            case "Join", [separator, list(parts)]:
                return _joined(text_of(separator), [self.value(part, depth) for part in parts])
            case "Split", [str(separator), text] if separator:
                return text_of(text).split(separator)
            case "Select", [index, list(parts)] if text_of(index).isdecimal():
                return self.value(parts[int(index)], depth)
            case "FindInMap", [_, _, _, *rest]:
                found: Any = self.mappings
                for key in given[:3]:
                    entries = found.items() if isinstance(found, Mapping) else ()
                    found = next((value for known, value in entries if text_of(known) == text_of(key)), None)
                return self.value(rest[0]["DefaultValue"] if found is None else found, depth)
        return None

    def _reference(self, name: str, depth: int) -> Any:
        if name == "AWS::NoValue":
            return None
        if name not in self.parameters:
            return Unknown(f"${{{name}}}")
        parameter = section(self.parameters, name)
        kind, value = text_of(parameter.get("Type")), self.settings.get(name)
        # The default of a Systems Manager parameter is where its value is kept, not the value.
        if value is None and not kind.startswith("AWS::SSM::") and parameter.get("Default") is not None:
            value = self.value(parameter["Default"], depth)
            self.defaults[name] = text_of(value)
        if value is None or isinstance(value, Unknown):
            return Unknown(f"${{{name}}}", (name,))
        is_list = kind == "CommaDelimitedList" or kind.startswith("List<")
        return (
            [part.strip() for part in text_of(value).split(",")] if is_list and not isinstance(value, list) else value
        )


def _joined(separator: str, parts: list[Any]) -> str | Unknown:
    text = separator.join(text_of(part) for part in parts if part is not None)[:_MAX_TEXT_LENGTH]
    unknown = [part for part in parts if isinstance(part, Unknown)]
    return Unknown(text, tuple(dict.fromkeys(need for part in unknown for need in part.needs))) if unknown else text
