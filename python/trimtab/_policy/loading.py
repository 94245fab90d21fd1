"""Finds the policies in a file, picks one, and has it translated and checked."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from reprlib import repr as brief
from typing import Any

from .. import _native
from .._documents import Document, Source, flatten, parse_documents, read_bytes, template_error
from .._importers import Candidate, find_candidates
from .policy import Origin, Policy, PolicyWarning

Settings = Mapping[str, Any] | None

STORED_MAGIC = b"TRIM"


def load(path: Source, *, name: str | None = None, settings: Settings = None) -> Policy:
    """Reads a native policy, an exported one, or another autoscaler's configuration.

    `name` picks one of several, by `name` or `namespace/name`. `settings` gives what an imported file leaves to
    its cluster or account, such as `{"kubernetes": "1.34"}`.
    """
    (policy,) = read_policies(path, settings, name=name, only_one=True)
    return _announced(policy)


def load_all(path: Source, *, settings: Settings = None) -> list[Policy]:
    """Every policy in a file, in order."""
    return [_announced(policy) for policy in read_policies(path, settings)]


def from_document(document: Document, name: str | None, settings: Settings) -> Policy:
    if not isinstance(document, Mapping):
        raise ValueError(f"document: expected keys and values, got {brief(document)}")
    (policy,) = translate(_pick(find_candidates(list(flatten([document]))), name), settings)
    return _announced(policy, depth=4)


def read_policies(path: Source, settings: Settings, *, name: str | None = None, only_one: bool = False) -> list[Policy]:
    with _naming(f"{path}: "):
        content = read_bytes(path)
        if content.startswith(STORED_MAGIC):
            _check_settings(settings, [])
            return [Policy.from_bytes(content)]
        documents = parse_documents(content, path)
        try:
            candidates = find_candidates(documents)
            return translate(_pick(candidates, name) if only_one or name else candidates, settings)
        except ValueError as error:
            raise (template_error(content) if "{{" in str(error) else None) or _located(error, content) from None


def _located(error: ValueError, content: bytes) -> ValueError:
    """A parsed document has lost its lines, so the reader is given the text to find the same fault in."""
    lines = [line for line, message in _native.refusals(content) if str(error).endswith(message)]
    return ValueError(f"line {lines[0]}: {error}") if len(lines) == 1 else error


def translate(candidates: list[Candidate], settings: Settings) -> list[Policy]:
    _check_settings(settings, candidates)
    return [_translate(candidate, dict(settings or {}), labelled=len(candidates) > 1) for candidate in candidates]


def _translate(candidate: Candidate, settings: dict[str, Any], *, labelled: bool) -> Policy:
    with _naming(f"{candidate.full_name}: " if labelled else ""):
        own = {key: value for key, value in settings.items() if key in candidate.settings}
        translation = candidate.translate(own)
        document, notes = deepcopy(candidate.document), tuple(translation.warnings)
        origin = Origin(candidate.kind, document, own, notes, translation.measures)
        try:
            return Policy._compile(translation.native, origin)
        except ValueError as error:
            raise ValueError(_in_peers_words(str(error), translation.fields)) from None


def _in_peers_words(message: str, fields: Mapping[str, str]) -> str:
    for ours, theirs in fields.items():
        if re.match(rf"{re.escape(ours)}[:.\[]", message):
            return theirs + message.removeprefix(ours)
    return message


def _pick(candidates: list[Candidate], name: str | None) -> list[Candidate]:
    exact = [candidate for candidate in candidates if name is None or candidate.full_name == name]
    chosen = exact or [candidate for candidate in candidates if candidate.name == name]
    if len(chosen) == 1:
        return chosen
    names = ", ".join(candidate.full_name or "(unnamed)" for candidate in (chosen or candidates)[:30])
    if chosen:
        raise ValueError(f"there are {len(chosen)} policies; pick one with name= or --name, or use load_all: {names}")
    raise ValueError(f"name: no policy is named {name!r}; there are: {names}")


def _check_settings(settings: Settings, candidates: list[Candidate]) -> None:
    if settings is not None and not isinstance(settings, Mapping):
        raise ValueError(f"settings: expected keys and values, got {brief(settings)}")
    known = sorted({key for candidate in candidates for key in candidate.settings}) if settings else []
    for key in settings or {}:
        if key not in known:
            hint = f"expected one of {', '.join(known)}" if known else "only imported policies take settings"
            raise ValueError(f"settings.{key}: unknown setting; {hint}")


def _announced(policy: Policy, depth: int = 3) -> Policy:
    for message in policy.warnings:
        warnings.warn(message, PolicyWarning, stacklevel=depth)
    return policy


@contextmanager
def _naming(prefix: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{prefix}{error}") from None
