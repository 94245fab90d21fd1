"""The way that `simulate`, `compare` and `tune` describe a fleet."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from .._files import write_whole
from .._workbench.options import OPTIONS, flag
from .._yaml_text import as_json
from ..errors import Error
from .arguments import add_policy_options, given, pairs
from .trace import add_trace_arguments

_METAVARS = {
    "number": "N",
    "count": "COUNT",
    "duration": "DURATION",
    "signals": "METRIC=SIGNAL",
    "spans": "FROM..UNTIL",
    "losses": "TIME=COUNT",
}
_SEPARATORS = {"signals": "=", "spans": "..", "losses": "="}


def add_replay_options(parser: argparse.ArgumentParser) -> None:
    """Adds the trace, after the command's own positional arguments, and every option that they share."""
    parser.add_argument("trace", metavar="TRACE", help="an export, a Prometheus server's URL, or scenario:NAME")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--report", metavar="FILE", help="also write one HTML page, with plots")
    add = parser.add_argument_group("the fleet").add_argument
    add("--service", metavar="FILE", help="what `trimtab calibrate` wrote, in place of --capacity and the rest")
    for name, option in OPTIONS.items():
        about = option.about.replace("%", "%%")
        if option.kind == "flag":
            add(flag(name), dest=name, action="store_true", default=None, help=about)
        elif option.kind == "choice":
            add(flag(name), dest=name, choices=option.choices, help=about)
        else:
            action = "append" if option.kind in _SEPARATORS else "store"
            add(flag(name), dest=name, action=action, metavar=_METAVARS[option.kind], help=about)
    add_policy_options(parser)
    add_trace_arguments(parser)


def model_from(options: argparse.Namespace) -> dict[str, Any]:
    model = given(options, *OPTIONS)
    for name in model:
        if (kind := OPTIONS[name].kind) in _SEPARATORS:
            found = pairs(model[name], flag(name), _METAVARS[kind], _SEPARATORS[kind])
            model[name] = dict(found) if kind == "signals" else found
    return model | {"service": options.service}


def check_outputs(options: argparse.Namespace, policies: Sequence[str]) -> None:
    """Refuses, before any work is done, an output that cannot be written or would replace another file in use."""
    taken = [Path(path).resolve() for path in (*policies, options.trace, getattr(options, "service", None)) if path]
    for name in ("output", "patch", "report", "snapshot"):
        if not (output := getattr(options, name, None)):
            continue
        path = Path(output).resolve()
        if any(path == other or (path.exists() and other.exists() and path.samefile(other)) for other in taken):
            raise Error(f"{output} is already used by this command; choose another file", f"--{name}")
        if path.is_dir() or not path.parent.is_dir():
            raise Error(f"{output} is not a file in a folder that exists", f"--{name}")
        taken.append(path)
    if options.report:
        import_module("trimtab._report.plot")


def show(result: Any, options: argparse.Namespace, figures: object, text: object = None) -> None:
    """Writes the report, and prints the figures or else the text, which is the result's own by default."""
    if options.report:
        write_whole(options.report, result.to_html().encode(errors="replace"))
    print(as_json(figures) if options.json else text or result)
