"""Writes a document as YAML that both kubectl and trimtab read back the same."""

import io
import json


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
