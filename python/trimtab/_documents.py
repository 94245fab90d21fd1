"""Reads YAML and JSON files into plain data."""

import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from .errors import Error

if TYPE_CHECKING:
    from ._yaml import Flaw

Document = Mapping[str, Any]
Source = str | os.PathLike[str]

MAX_FILE_BYTES = 4 * 2**20
# A dump of a cluster holds its workloads too.
MAX_DUMP_BYTES = 64 * 2**20
# Kinds such as HorizontalPodAutoscaler, ScaledJob and CronHPA, whether or not trimtab reads them.
AUTOSCALER_KIND = re.compile(r"(?i)\w*(scaler|hpa|vpa)|\w*scaled(object|job)")

_TEMPLATE_ACTION = re.compile(rb"^[^#\n]*?(?<!\$)\{\{", re.MULTILINE)
_SEPARATOR = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_KIND_LINE = re.compile(r"""^kind:[ \t]*["']?(\w+)""", re.MULTILINE)
_TERRAFORM = re.compile(rb'^(?:resource|module|variable|provider) +"[\w-]+"[^\n]*\{|"terraform_version"', re.MULTILINE)
_PARAMETER = re.compile(r"\$\{\{(\w+)\}\}|\$\{(\w+)\}")
_MAX_PARAMETER_LENGTH = 256

_APPLIED = "give what it deploys: the output of `kubectl get hpa,scaledobject -o yaml`"
_NOT_READ = {
    ".tf": f"Terraform is not read; {_APPLIED}, or the JSON of `aws application-autoscaling describe-scalable-targets` "
    "and `describe-scaling-policies`, or of `aws autoscaling describe-auto-scaling-groups` and `describe-policies`",
    ".jsonnet": "Jsonnet is not read; give the JSON that `jsonnet` prints",
    ".cue": "CUE is not read; give the output of `cue export`",
    ".bicep": "Bicep and Azure's autoscale settings are not read; write a native policy with a step rule",
    ".nomad": "Nomad jobs are not read; write a native policy with a target rule",
    ".hcl": f"HCL is not read; {_APPLIED}, or write a native policy",
    ".ts": "a CDK or Pulumi program is not read; give the output of `cdk synth`, or the deployed objects",
}


def read_bytes(path: Source) -> bytes:
    with open(path, "rb") as file:
        return read_stream(file)


def read_stream(file: BinaryIO) -> bytes:
    content = file.read(MAX_FILE_BYTES + 1)
    limit = MAX_DUMP_BYTES if len(content) > MAX_FILE_BYTES and b"apiVersion" in content[:4096] else MAX_FILE_BYTES
    content += file.read(limit - MAX_FILE_BYTES)
    if len(content) > limit:
        raise Error(f"the file is larger than {limit // 2**20} MiB; keep only the autoscalers in it", code="too-large")
    return content


def read_documents(source: Source | Document) -> list[Document]:
    """Every mapping in a file, parsed or not: each YAML document, and each item of a list or an OpenShift template."""
    return list(flatten([source])) if isinstance(source, Mapping) else parse_documents(read_bytes(source), source)


def parse_documents(content: bytes, path: Source) -> list[Document]:
    suffix = Path(os.fspath(path).lower().replace(".tf.json", ".tf")).suffix
    if suffix in _NOT_READ:
        raise Error(_NOT_READ[suffix], code="unsupported")
    try:
        documents = list(flatten(_parse_json(content) if suffix == ".json" else _parse_yaml(content, path)))
    except RecursionError:
        raise Error("the file is nested too deeply", code="too-large") from None
    except Error as error:
        _refuse_terraform(content)
        raise template_error(content) or error from None
    if not any("kind" in document or "rules" in document for document in documents):
        _refuse_terraform(content)
    return documents


def _refuse_terraform(content: bytes) -> None:
    if _TERRAFORM.search(content):
        raise Error(_NOT_READ[".tf"], code="unsupported") from None


def template_error(content: bytes) -> Error | None:
    """What to say of a file that failed to load, if it holds template actions."""
    if not (action := _TEMPLATE_ACTION.search(content)):
        return None
    problem = "this is an unrendered Helm template; load the output of `helm template` instead"
    return Error(problem, code="unsupported", line=content.count(b"\n", 0, action.end()) + 1)


def flatten(documents: Iterable[object]) -> Iterator[Document]:
    for document in documents:
        for entry in document if isinstance(document, list) else [document]:
            if not isinstance(entry, Mapping):
                continue
            kind, items = entry.get("kind"), entry.get("items")
            if kind == "Template" and isinstance(entry.get("objects"), list):
                yield from flatten(_substituted(entry["objects"], _parameters(entry)))
            elif isinstance(kind, str) and kind.endswith("List") and isinstance(items, list):
                # The API server's own lists, such as HorizontalPodAutoscalerList, name the type only once.
                shared = {"apiVersion": entry.get("apiVersion"), "kind": kind.removesuffix("List")}
                yield from flatten({**shared, **item} for item in items if isinstance(item, Mapping))
            else:
                yield entry


def value_at(document: Any, path: Iterable[str | int]) -> Any:
    for step in path:
        try:
            document = document[step]
        except (KeyError, IndexError, TypeError):
            return None
    return document


def _parameters(template: Document) -> dict[str, str]:
    listed = template.get("parameters")
    given = [each for each in (listed if isinstance(listed, list) else []) if isinstance(each, Mapping)]
    values = {str(each.get("name")): str(each["value"]) for each in given if each.get("value") not in (None, "")}
    return {name: value for name, value in values.items() if len(value) <= _MAX_PARAMETER_LENGTH}


def _substituted(value: Any, parameters: Mapping[str, str]) -> Any:
    """An OpenShift template's objects with its parameters' default values."""
    if isinstance(value, Mapping):
        return {key: _substituted(inner, parameters) for key, inner in value.items()}
    if isinstance(value, list):
        return [_substituted(inner, parameters) for inner in value]
    if isinstance(value, str):
        return _PARAMETER.sub(lambda found: parameters.get(found[1] or found[2], found[0]), value)
    return value


def _parse_json(content: bytes) -> list[object]:
    def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key, value in pairs:
            if key in mapping:
                raise Error(f"the key {key!r} is given twice", code="syntax")
            mapping[key] = value
        return mapping

    try:
        return [json.loads(content, object_pairs_hook=without_repeats)]
    except Error:
        raise
    except ValueError as error:
        raise Error(f"not valid JSON: {error}", code="syntax") from None


def _parse_yaml(content: bytes, path: Source) -> list[object]:
    from ._yaml import Reader

    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise Error(f"not valid YAML in UTF-8 or UTF-16: {error.reason} at byte {error.start}", code="syntax") from None
    reader, documents, skipped, line = Reader(), [], [], 1
    # Each document is parsed alone, as kubectl does. A directive belongs with the document after it.
    for part in [text] if re.search(r"^%(YAML|TAG) ", text, re.MULTILINE) else _SEPARATOR.split(text):
        try:
            documents += reader.read(part, line)
        except Error as error:
            kinds = _KIND_LINE.findall(part)
            if len(kinds) != 1 or error.code == "too-large" or re.search(r"(?i)autoscal|knative|keda\.sh", part):
                raise
            skipped.append((kinds[0], error))
        line += part.count("\n")
    if skipped and not any(documents):
        raise skipped[0][1]
    if flaw := next(filter(_matters, reader.flaws), None):
        raise flaw.error
    for kind, problem in skipped:
        warnings.warn(f"{os.fspath(path)}: left out a {kind}: {problem}", stacklevel=2)
    return documents


def _matters(flaw: "Flaw") -> bool:
    """kubectl takes a flawed object, so it is refused only where the flaw may change how it scales."""
    objects = [at for at, (mapping, _) in enumerate(flaw.within) if "apiVersion" in mapping and "kind" in mapping]
    outer = [at for at in objects if flaw.within[at][1] not in ("items", "objects")]
    if not outer:
        return True
    found, keys = flaw.within[outer[0]][0], [str(key) for _, key in flaw.within[outer[0] :]]
    # Two documents have run together, and the first would be lost.
    if keys in (["kind"], ["apiVersion"], ["spec"]):
        return not flaw.harmless
    scales = AUTOSCALER_KIND.fullmatch(str(found["kind"])) or "knative.dev" in str(found["apiVersion"])
    is_aside = {"labels", "containers", "volumes", "status"} & set(keys) or (
        "annotations" in keys and not keys[-1].startswith("autoscaling.")
    )
    return bool(scales) and not is_aside and not flaw.harmless
