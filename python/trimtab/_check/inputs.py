"""Finds and reads what `check` is given: files, folders and standard input."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .._documents import AUTOSCALER_KIND, Document, parse_documents, read_bytes, read_stream
from .._importers import find_candidates
from .._importers.candidate import Candidate
from .._kubernetes.objects import VPA
from .._policy.loading import STORED_MAGIC
from ..errors import Error

STANDARD_INPUT = "-"

_SUFFIXES = (".yaml", ".yml", ".json", ".template", ".policy", ".tf")
_NOT_OURS = ("node_modules", "__pycache__")
# A folder holds much else. A file that cannot be read is worth a word only if it looks like an autoscaler.
_OF_SCALING = re.compile(
    rb"""(?mi)\bkind"?: *["']?\w*(scaler|scaledobject|scaledjob)\b|serving\.knative\.dev/v|AWS::\w*AutoScaling::"""
    rb"""|^resource +"\w*(autoscal|scaled)|^rules:[^\0]*^max:|^max:[^\0]*^rules:"""
)


@dataclass
class File:
    path: str
    # Whether it was named, rather than found in a folder.
    is_named: bool
    content: bytes = b""
    documents: list[Document] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    error: Error | None = None

    @property
    def is_stored(self) -> bool:
        return self.content.startswith(STORED_MAGIC)

    @property
    def is_faulty(self) -> bool:
        """A file of other Kubernetes objects is not, as it may hold a policy's workload."""
        if self.error is None or (self.error.code == "no-policy" and self.documents):
            return False
        return self.is_named or not self.content or bool(_OF_SCALING.search(self.content))

    def unread_autoscalers(self) -> Iterator[Document]:
        """Those of a kind that no importer takes, or inside another object."""
        read = {id(candidate.document) for candidate in self.candidates}
        for document in self.documents:
            if id(document) not in read and document.get("kind") != VPA:
                yield from _autoscalers_in(document)


def read_all(paths: Iterable[str]) -> list[File]:
    files: dict[str, File] = {}
    for path in paths:
        is_folder = path != STANDARD_INPUT and os.path.isdir(path)
        for each in _walk(path) if is_folder else [path]:
            files.setdefault(os.path.realpath(each), File(each, not is_folder)).is_named |= not is_folder
    return [_read(file) for file in files.values()]


def _walk(folder: str) -> Iterator[str]:
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_OURS)
        paths = (Path(place, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
        yield from (str(path) for path in paths if path.is_file() and path.stat().st_size)


def _read(file: File) -> File:
    try:
        file.content = read_stream(sys.stdin.buffer) if file.path == STANDARD_INPUT else read_bytes(file.path)
        if not file.is_stored:
            file.documents = parse_documents(file.content, file.path)
            found = find_candidates(file.documents)
            file.candidates = [each for each in found if file.is_named or _is_meant(each)]
    except OSError as error:
        file.error = Error(str(error.strerror))
    except Error as error:
        file.error = error
    return file


def _is_meant(candidate: Candidate) -> bool:
    """Any other mapping is taken for a faulty native policy only where the user names its file."""
    return candidate.kind != "native" or {"rules", "max"} <= set(candidate.document)


def _autoscalers_in(value: object) -> Iterator[Document]:
    if isinstance(value, Mapping):
        kind = value.get("kind")
        if isinstance(kind, str) and "spec" in value and AUTOSCALER_KIND.fullmatch(kind[:100]):
            yield value
            return
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _autoscalers_in(inner)
