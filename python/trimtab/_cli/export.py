"""`trimtab export`: any policy that loads, for hosts with no YAML parser."""

import argparse
import json
import re
import sys
from pathlib import Path

from .._files import write_whole
from .._policy import Policy
from .arguments import Commands, add_policy_options, policy_from

_FORMATS_BY_SUFFIX = {".c": "c", ".h": "c", ".json": "json"}
_BYTES_A_LINE = 16


def add_command(commands: Commands) -> None:
    summary = "write a policy as bytes or a C array, or show its native form"
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.add_argument("policy", metavar="POLICY")
    parser.add_argument("-o", "--output", metavar="FILE", help="(default: standard output)")
    parser.add_argument(
        "--format", choices=("binary", "c", "json"), help="(default: c for .c and .h, json for .json, or else binary)"
    )
    parser.add_argument("--symbol", default="trimtab_policy", help="the C array's name (default: %(default)s)")
    add_policy_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    policy = policy_from(options.policy, options)
    output = Path(options.output) if options.output else None
    form = options.format or _FORMATS_BY_SUFFIX.get(output.suffix if output else "", "binary")
    if form == "c":
        content = _c_array(policy, options.symbol).encode()
    elif form == "json":
        content = (json.dumps(policy.to_dict(), indent=2) + "\n").encode()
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


def _c_array(policy: Policy, symbol: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", symbol):
        raise ValueError(f"--symbol: {symbol!r} is not a C identifier")
    stored = policy.to_bytes()
    rows = (stored[start : start + _BYTES_A_LINE] for start in range(0, len(stored), _BYTES_A_LINE))
    body = "".join("    " + " ".join(f"0x{byte:02x}," for byte in row) + "\n" for row in rows)
    return f"/* A trimtab policy, for trimtab_init_stored. */\nstatic const unsigned char {symbol}[] = {{\n{body}}};\n"
