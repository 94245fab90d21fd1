"""Writes a document as YAML that both kubectl and trimtab read back the same, or as JSON."""

import io
import json
import os

from ._files import write_whole
from ._words import printable


def as_yaml(document: object) -> str:
    from ruamel.yaml import YAML

    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style = yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(sequence=4, offset=2)
    yaml.width = 1 << 20
    # Kubernetes reads YAML 1.1, in which a label such as `on` must be quoted to stay text.
    yaml.version = (1, 1)
    yaml.dump(json.loads(json.dumps(document, default=str)), text)
    return text.getvalue().removeprefix("%YAML 1.1\n---\n")


def as_json(document: object) -> str:
    return json.dumps(document, indent=2, default=str)


def as_comments(text: str) -> str:
    return "".join(f"# {printable(line)}".rstrip() + "\n" for line in text.splitlines())


def write_document(path: str | os.PathLike[str], document: object, yaml: str) -> None:
    write_whole(path, (as_json(document) + "\n" if os.fspath(path).lower().endswith(".json") else yaml).encode())
