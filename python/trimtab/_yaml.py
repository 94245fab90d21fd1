"""YAML as plain data. The parser is libyaml, from which kubectl's descends, so the two take the same files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from .errors import Code, Error

# Whatever reads a document walks it as a tree, so an alias costs as much as the values that it stands for.
MAX_ALIASED = 250_000
MAX_DEPTH = 100
_CHARACTERS_IN_A_VALUE = 64

_TOO_DEEP = f"the file is nested too deeply, past the limit of {MAX_DEPTH} levels"
NO_BREAK_SPACE = "a no-break space (U+00A0) stands where YAML needs a plain one; replace each of them"
# Text pasted from a web page has these. YAML takes them as part of a key, which would then go unread.
_MISPLACED_SPACE = re.compile(r"^[ -]*(?:\w[\w./-]*:)?\xa0", re.MULTILINE)

# YAML 1.2's core schema, in which `no` and `Off` are text. A date stays as typed, for the policy's zone to explain.
_WORDS = {"": None, "~": None} | {
    spell(word): value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spell in (str.lower, str.title, str.upper)
}
_WHOLE = re.compile(r"[-+]?(?:[0-9][0-9_]{0,400}|0x[0-9a-fA-F_]{1,400}|0o[0-7_]{1,400}|0b[01_]{1,400})")
_REAL = re.compile(r"[-+]?(?:(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9][0-9_]*)(?:[eE][-+]?[0-9]+)?|\.(?:inf|Inf|INF))")
_NAN = (".nan", ".NaN", ".NAN")
_STANDARD_TAG = "tag:yaml.org,2002:"
_NO_KEY = object()


class Flaw(NamedTuple):
    """Something that parses, but is unlikely to mean what was intended."""

    # The mappings around it, outermost first, each with the key that leads on.
    within: list[tuple[dict[Any, Any], object]]
    error: Error
    # A repeated key whose values agree.
    harmless: bool = False


class _Node(NamedTuple):
    value: Any
    size: int = 1
    height: int = 0


@dataclass
class _Open:
    start: Any
    value: Any
    key: object = _NO_KEY
    size: int = 1
    height: int = 1
    merged: list[Any] = field(default_factory=list)


class Reader:
    """Reads one file, whole or in parts."""

    def __init__(self) -> None:
        self.flaws: list[Flaw] = []
        self._aliased = 0

    def read(self, text: str, first_line: int = 1) -> list[object]:
        self._first_line = first_line
        try:
            return list(self._documents(text))
        except yaml.MarkedYAMLError as error:
            # Some releases of libyaml have a limit of their own, which they may meet while they look ahead.
            if "nesting depth" in str(error.problem):
                raise Error(_TOO_DEEP, code="too-large") from None
            if space := _MISPLACED_SPACE.search(text):
                line = first_line + text.count("\n", 0, space.end())
                raise Error(NO_BREAK_SPACE, code="syntax", line=line) from None
            line = first_line + (error.problem_mark.line if error.problem_mark else 0)
            tabbed = "\t" in "".join(text.split("\n")[line - first_line :][:1])
            advice = "; indent with spaces, not tabs" if tabbed else ""
            raise Error(f"not valid YAML: {str(error.problem)[:200]}{advice}", code="syntax", line=line) from None
        except yaml.YAMLError as error:
            raise Error(f"not valid YAML in UTF-8 or UTF-16: {str(error).splitlines()[0]}", code="syntax") from None

    def _at(self, event: Any, problem: str, code: Code = "syntax") -> Error:
        return Error(problem, code=code, line=self._first_line + event.start_mark.line)

    def _documents(self, text: str) -> Iterator[object]:
        stack: list[_Open] = []
        anchors: dict[str, _Node] = {}
        for event in yaml.parse(text, Loader=yaml.CBaseLoader):
            if isinstance(event, yaml.ScalarEvent):
                node = _Node(_tagged(event, _scalar(event)), 1 + len(event.value) // _CHARACTERS_IN_A_VALUE)
                if not event.style and "\xa0" in event.value and _MISPLACED_SPACE.match(event.value):
                    self._flaw(stack, event, NO_BREAK_SPACE)
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append(_Open(event, {} if isinstance(event, yaml.MappingStartEvent) else []))
                self._check_depth(event, len(stack))
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                closed = stack.pop()
                event = closed.start
                node = _Node(_tagged(event, self._merged(closed)), closed.size, closed.height)
            elif isinstance(event, yaml.AliasEvent):
                node = self._alias(event, anchors)
                self._check_depth(event, len(stack) + node.height)
            else:
                continue
            if event.anchor:
                anchors[event.anchor] = node
            if stack:
                self._add(stack, node, event)
            else:
                yield node.value

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._at(event, _TOO_DEEP, "too-large")

    def _alias(self, event: Any, anchors: dict[str, _Node]) -> _Node:
        if event.anchor not in anchors:
            raise self._at(event, f"the alias *{event.anchor[:60]} refers to nothing that is complete")
        self._aliased += anchors[event.anchor].size
        if self._aliased > MAX_ALIASED:
            raise self._at(event, f"aliases stand for more than the limit of {MAX_ALIASED:,} values", "too-large")
        return anchors[event.anchor]

    def _add(self, stack: list[_Open], node: _Node, event: Any) -> None:
        parent = stack[-1]
        parent.size, parent.height = parent.size + node.size, max(parent.height, node.height + 1)
        if isinstance(parent.value, list):
            parent.value.append(node.value)
        elif parent.key is _NO_KEY:
            if isinstance(node.value, dict | list):
                raise self._at(event, "not valid YAML: a key must be text")
            parent.key = node.value
        else:
            if parent.key == "<<":
                parent.merged += node.value if isinstance(node.value, list) else [node.value]
            else:
                if parent.key in parent.value:
                    problem = f"the duplicate key {str(parent.key)[:60]!r} hides the one before it"
                    self._flaw(stack, event, problem, harmless=parent.value[parent.key] == node.value)
                parent.value[parent.key] = node.value
            parent.key = _NO_KEY

    def _merged(self, closed: _Open) -> object:
        for other in closed.merged:
            if not isinstance(other, dict):
                raise self._at(closed.start, "not valid YAML: << takes a mapping or a list of them")
            closed.value.update({key: value for key, value in other.items() if key not in closed.value})
        return closed.value

    def _flaw(self, stack: list[_Open], event: Any, problem: str, *, harmless: bool = False) -> None:
        within = [(each.value, each.key) for each in stack if isinstance(each.value, dict)]
        self.flaws.append(Flaw(within, self._at(event, problem), harmless))


def _scalar(event: Any) -> object:
    text: str = event.value
    is_typed = event.tag in (f"{_STANDARD_TAG}{name}" for name in ("int", "float", "bool", "null"))
    if (event.style or event.tag) and not is_typed:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _WHOLE.fullmatch(text) and (digits := text.replace("_", ""))[-1] not in "xo":
        return int(digits, 10 if digits.lstrip("+-").isdigit() else 0)
    if text in _NAN or _REAL.fullmatch(text):
        return float(re.sub(r"_|\.(?=[iInN])", "", text))
    return text


def _tagged(event: Any, value: object) -> object:
    """CloudFormation's `!Ref x` is short for `{Ref: x}`."""
    if not event.tag or event.tag == "!" or not event.tag.startswith("!"):
        return value
    name = event.tag[1:]
    return {name if name in ("Ref", "Condition") else f"Fn::{name}": value}
