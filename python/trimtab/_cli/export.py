"""`trimtab export`: any policy that loads, for hosts with no YAML parser, or as an Autoscaler."""

import argparse
import json
import sys
import warnings
from pathlib import Path

from .. import _native
from .._files import write_whole
from .._migration import to_autoscaler
from .._policy import PolicyWarning
from .._yaml_text import as_yaml
from ..errors import Error, about
from .arguments import add_policy_options, policy_from

_FORMATS_BY_SUFFIX = {".c": "c", ".h": "c", ".json": "json"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY")
    parser.add_argument("-o", "--output", metavar="FILE", help="(default: standard output)")
    parser.add_argument(
        "--format",
        choices=("binary", "c", "json", "autoscaler"),
        help="(default: c for .c and .h, json for .json, or else binary)",
    )
    parser.add_argument("--symbol", default="trimtab_policy", help="the C array's name (default: %(default)s)")
    add_policy_options(parser)


def run(options: argparse.Namespace) -> None:
    policy = policy_from(options.policy, options)
    output = Path(options.output) if options.output else None
    form = options.format or _FORMATS_BY_SUFFIX.get(output.suffix if output else "", "binary")
    if form == "c":
        with about(field="--symbol"):
            content = _native.c_header(policy.to_bytes(), options.symbol).encode()
    elif form == "json":
        content = (json.dumps(policy.to_dict(), indent=2) + "\n").encode()
    elif form == "autoscaler":
        manifest, notes = to_autoscaler(policy)
        for note in notes:
            warnings.warn(note, PolicyWarning, stacklevel=1)
        content = as_yaml(manifest).encode()
    else:
        content = policy.to_bytes()
    if output is None:
        if form == "binary" and sys.stdout.isatty():
            raise Error("give --output FILE or --format c, or redirect the bytes")
        sys.stdout.buffer.write(content)
    elif output.exists() and output.samefile(options.policy):
        raise Error(f"{output} is the policy itself", "--output")
    else:
        write_whole(output, content)
