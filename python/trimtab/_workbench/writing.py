"""A changed document as a new file, as a patch, or as the user's own text with only the changes made."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError

from .._documents import parse_documents
from .._yaml_text import as_yaml
from ..errors import Error
from .edits import Path


def differences(old: Any, new: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Each single value that differs. `None` is one that is not set."""
    if isinstance(old or {}, Mapping) and isinstance(new or {}, Mapping) and (old or new):
        for key in {**(old or {}), **(new or {})}:
            yield from differences((old or {}).get(key), (new or {}).get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(pair[0], pair[1], (*path, index))
    elif old != new:
        yield path, old, new


def merge_patch(old: Any, new: Any) -> Any:
    """RFC 7386, in which a list is replaced whole and `null` removes."""
    if not isinstance(old, Mapping) or not isinstance(new, Mapping):
        return new
    return {key: merge_patch(old.get(key), new.get(key)) for key in {**old, **new} if old.get(key) != new.get(key)}


def edited_text(content: bytes, name: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bytes:
    """The file with its document `old` made into `new`. Its comments, layout and other documents stay as they are."""
    refusal = Error("cannot be edited in place, as with aliases or in UTF-16; write a patch or a new file", source=name)
    documents = parse_documents(content, name)
    if old not in documents:
        raise Error("no longer holds the policy that was tuned", source=name)
    try:
        text = content.decode()
        newline = "\r\n" if "\r\n" in text else "\n"
        nodes = [node for root in YAML(typ="safe", pure=True).compose_all(text) for node in _objects(root)]
        edits = list(_edits(text, nodes[documents.index(old)], old, new))
        for start, end, words in sorted(edits, key=lambda edit: edit[:2])[::-1]:
            text = text[:start] + words.replace("\n", newline) + text[end:]
        written = parse_documents(text.encode(), name)
    except (ValueError, LookupError, YAMLError):
        raise refusal from None
    documents[documents.index(old)] = new
    if any(differences(documents, written)):
        raise refusal
    return text.encode()


def _objects(node: Any) -> Iterator[Any]:
    """The nodes of a file's documents, as `parse_documents` lists them."""
    for entry in node.value if isinstance(node, SequenceNode) else [node]:
        if isinstance(entry, MappingNode):
            fields = {key.value: value for key, value in entry.value}
            is_list = "items" in fields and "kind" in fields and str(fields["kind"].value).endswith("List")
            yield from _objects(fields["items"]) if is_list else [entry]


def _end(node: Any) -> int:
    """Where a node's own text ends. A block's mark lies beyond the comments that follow it."""
    if isinstance(node, ScalarNode) or node.flow_style:
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])


def _after_line(text: str, index: int) -> int:
    return text.find("\n", index - 1) + 1 or len(text)


def _edits(text: str, node: Any, old: Any, new: Any) -> Iterator[tuple[int, int, str]]:
    if old == new:
        return
    if isinstance(node, SequenceNode) and isinstance(new, list) and len(old) == len(new):
        for inner, before, after in zip(node.value, old, new, strict=True):
            yield from _edits(text, inner, before, after)
    elif (
        isinstance(node, MappingNode) and isinstance(new, Mapping) and (old.keys() == new.keys() or not node.flow_style)
    ):
        yield from _in_mapping(text, node, old, new)
    else:
        is_plain = isinstance(node, ScalarNode) and not node.style and isinstance(new, str)
        words = as_yaml([new]).strip().removeprefix("- ") if is_plain else json.dumps(new, default=str)
        yield node.start_mark.index, _end(node), words


def _in_mapping(text: str, node: Any, old: Any, new: Any) -> Iterator[tuple[int, int, str]]:
    indent = " " * node.value[0][0].start_mark.column

    def block(entries: Mapping[str, Any]) -> str:
        return re.sub("(?m)^(?=.)", indent, as_yaml(entries)) if entries else ""

    added = {key: value for key, value in new.items() if key not in old}
    for key, value in node.value:
        name, start, end = key.value, key.start_mark.index, _after_line(text, _end(value))
        before, after = old[name], new.get(name)
        keeps_shape = (isinstance(after, Mapping) and after) or (
            isinstance(after, list) and len(after) == len(before or ())
        )
        if name in new and (
            before == after
            or node.flow_style
            or (before is not None and (keeps_shape or isinstance(value, ScalarNode)))
        ):
            yield from _edits(text, value, before, after)
        elif name in new:
            yield start, end, block({name: after}).lstrip()
        else:
            yield start - len(indent), end, ""
    if added:
        end = _after_line(text, _end(node))
        yield end, end, "\n" * (text[end - 1] != "\n") + block(added)
