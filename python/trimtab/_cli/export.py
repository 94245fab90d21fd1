"""`trimtab export`: any policy that loads, for hosts with no YAML parser, or as an Autoscaler."""

import argparse
import json
import sys
import warnings
from pathlib import Path

from .. import _native
from .._files import write_whole
from .._migration import to_autoscaler
from .._policy import Policy, PolicyWarning
from .._yaml_text import as_yaml
from .arguments import Commands, add_policy_options, policy_from

_FORMATS_BY_SUFFIX = {".c": "c", ".h": "c", ".json": "json"}


def add_command(commands: Commands) -> None:
    summary = "write a policy as bytes, a C array or an Autoscaler, or show its native form"
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.add_argument("policy", metavar="POLICY")
    parser.add_argument("-o", "--output", metavar="FILE", help="(default: standard output)")
    parser.add_argument(
        "--format",
        choices=("binary", "c", "json", "autoscaler"),
        help="(default: c for .c and .h, json for .json, or else binary)",
    )
    parser.add_argument("--symbol", default="trimtab_policy", help="the C array's name (default: %(default)s)")
    add_policy_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    policy = policy_from(options.policy, options)
    output = Path(options.output) if options.output else None
    form = options.format or _FORMATS_BY_SUFFIX.get(output.suffix if output else "", "binary")
    if form == "c":
        content = _c_header(policy, options.symbol).encode()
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
            raise ValueError("give --output FILE or --format c, or redirect the bytes")
        sys.stdout.buffer.write(content)
    elif output.exists() and output.samefile(options.policy):
        raise ValueError(f"--output: {output} is the policy itself")
    else:
        write_whole(output, content)


def _c_header(policy: Policy, symbol: str) -> str:
    try:
        return _native.c_header(policy.to_bytes(), symbol)
    except ValueError as error:
        raise ValueError(f"--symbol: {error}") from None
