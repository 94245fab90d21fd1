"""Finds the policies in a file, picks one, and has it translated and checked."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from reprlib import repr as brief
from typing import Any

from .. import _native
from .._documents import Document, Source, flatten, parse_documents, read_bytes, template_error, value_at
from .._importers import Candidate, find_candidates
from ..errors import Error, about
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
        raise Error(f"expected keys and values, got {brief(document)}", "document")
    (policy,) = translate(_pick(find_candidates(list(flatten([document]))), name), settings)
    return _announced(policy, depth=4)


def read_policies(path: Source, settings: Settings, *, name: str | None = None, only_one: bool = False) -> list[Policy]:
    with about(str(path)):
        content = read_bytes(path)
        if content.startswith(STORED_MAGIC):
            _check_settings(settings, [])
            return [Policy.from_bytes(content)]
        candidates = find_candidates(parse_documents(content, path))
        return translate(_pick(candidates, name) if only_one or name else candidates, settings, content)


def translate(candidates: list[Candidate], settings: Settings, content: bytes = b"") -> list[Policy]:
    """`content` is the candidates' file, from which a refusal gets its line."""
    _check_settings(settings, candidates)
    policies = []
    for candidate in candidates:
        with about(candidate.full_name if len(candidates) > 1 else None):
            try:
                policies.append(_translate(candidate, settings or {}))
            except Error as error:
                raise _located(error, candidate, content) from None
    return policies


def _located(error: Error, candidate: Candidate, content: bytes) -> Error:
    """A parsed document has lost its lines, so the reader is given the text to find the same fault in."""
    settings = [value for key, value in candidate.document.items() if key not in ("metadata", "status")]
    if candidate.kind != "aws" and "{{" in str(settings) and (template := template_error(content)):
        return template
    same = [each for each in _native.refusals(content) if (each.field, each.problem) == (error.field, error.problem)]
    error.line = same[0].line if len(same) == 1 else None
    return error


def _translate(candidate: Candidate, settings: Mapping[str, Any]) -> Policy:
    own = {key: value for key, value in settings.items() if key in candidate.settings}
    translation = candidate.translate(own)
    codes = dict(translation.warnings)
    origin = Origin(candidate.kind, deepcopy(candidate.document), own, tuple(codes), translation.measures, codes)
    try:
        return Policy._compile(translation.native, origin)
    except Error as error:
        # The core has only one reason to refuse a level of 0.
        if error.field in ("min", "idle.replicas") and value_at(translation.native, error.field.split(".")) == 0:
            error.code = "cannot-wake"
        error.field = error.field and _peers_field(error.field, translation.fields)
        raise


def _peers_field(field: str, fields: Mapping[str, str]) -> str:
    for ours, theirs in fields.items():
        if field == ours or field.startswith((f"{ours}.", f"{ours}[")):
            return theirs + field.removeprefix(ours)
    return field


def _pick(candidates: list[Candidate], name: str | None) -> list[Candidate]:
    exact = [candidate for candidate in candidates if name is None or candidate.full_name == name]
    chosen = exact or [candidate for candidate in candidates if candidate.name == name]
    if len(chosen) == 1:
        return chosen
    names = ", ".join(candidate.full_name or "(unnamed)" for candidate in (chosen or candidates)[:30])
    if chosen:
        raise Error(f"there are {len(chosen)} policies; pick one with name= or --name, or use load_all: {names}")
    raise Error(f"no policy is named {name!r}; there are: {names}", "name")


def _check_settings(settings: Settings, candidates: list[Candidate]) -> None:
    if settings is not None and not isinstance(settings, Mapping):
        raise Error(f"expected keys and values, got {brief(settings)}", "settings")
    known = sorted({key for candidate in candidates for key in candidate.settings}) if settings else []
    for key in settings or {}:
        if key not in known:
            hint = f"expected one of {', '.join(known)}" if known else "only imported policies take settings"
            raise Error(f"unknown setting; {hint}", f"settings.{key}")


def _announced(policy: Policy, depth: int = 3) -> Policy:
    for message in policy.warnings:
        warnings.warn(message, PolicyWarning, stacklevel=depth)
    return policy
