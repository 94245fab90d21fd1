"""`trimtab export`: any policy that loads, for hosts with no YAML parser, or as an Autoscaler."""

import argparse
import json
import sys
import warnings
from pathlib import Path

from .. import _native
from .._files import write_whole
from .._migration import to_autoscalers
from .._policy import Policy, PolicyWarning
from .._yaml_text import as_yaml
from ..errors import Error, about
from .arguments import add_policy_options, policy_from, settings_from

_FORMATS_BY_SUFFIX = {".c": "c", ".h": "c", ".json": "json"}
SOME_LEFT_OUT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policies", metavar="POLICY", nargs="+", help="for --format autoscaler, any number of files")
    parser.add_argument("-o", "--output", metavar="FILE", help="(default: standard output)")
    parser.add_argument(
        "--format",
        choices=("binary", "c", "json", "autoscaler"),
        help="(default: c for .c and .h, json for .json, or else binary)",
    )
    parser.add_argument("--symbol", default="trimtab_policy", help="the C array's name (default: %(default)s)")
    add_policy_options(parser)


def run(options: argparse.Namespace) -> int:
    output = Path(options.output) if options.output else None
    form = options.format or _FORMATS_BY_SUFFIX.get(output.suffix if output else "", "binary")
    content, is_whole = _autoscalers(options) if form == "autoscaler" else (_one(options, form), True)
    if output is None:
        if form == "binary" and sys.stdout.isatty():
            raise Error("give --output FILE or --format c, or redirect the bytes")
        sys.stdout.buffer.write(content)
    elif output.exists() and any(map(output.samefile, options.policies)):
        raise Error(f"{output} is the policy itself", "--output")
    else:
        if form == "binary":
            _warn_of_moved_metrics(output, content)
        write_whole(output, content)
    return 0 if is_whole else SOME_LEFT_OUT


def _warn_of_moved_metrics(output: Path, content: bytes) -> None:
    """A header has a constant for each place, but nothing tells a host that gives a file's readings by position."""
    try:
        before = Policy.from_bytes(output.read_bytes()).metrics if output.is_file() else ()
    except (Error, OSError):
        return
    now = Policy.from_bytes(content).metrics
    if any(old != new and (old in now or new in before) for old, new in zip(before, now, strict=False)):
        warnings.warn(
            f"{output} had its metrics in the order {', '.join(before)}, and now has {', '.join(now)}. A host that "
            "gives its readings by position must follow; trimtab_step_meter and the nginx module match them by name",
            PolicyWarning,
            stacklevel=1,
        )


def _one(options: argparse.Namespace, form: str) -> bytes:
    if len(options.policies) > 1:
        raise Error("only --format autoscaler takes several files")
    policy = policy_from(options.policies[0], options)
    if form == "c":
        with about(field="--symbol"):
            return _native.c_header(policy.to_bytes(), options.symbol).encode()
    return (json.dumps(policy.to_dict(), indent=2) + "\n").encode() if form == "json" else policy.to_bytes()


def _autoscalers(options: argparse.Namespace) -> tuple[bytes, bool]:
    manifests, notes, refusals = to_autoscalers(options.policies, options.name, settings_from(options))
    for note in notes:
        warnings.warn(note, PolicyWarning, stacklevel=1)
    fatal = None if manifests else refusals.pop()
    for refusal in refusals:
        print(f"trimtab: left out: {refusal}", file=sys.stderr)
    if fatal:
        raise fatal
    return "---\n".join(map(as_yaml, manifests)).encode(), not refusals
