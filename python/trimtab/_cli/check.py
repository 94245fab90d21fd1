"""`trimtab check`: each policy's dead time, and what is likely to go wrong with it."""

import argparse
import math
import os
import sys

from .._durations import to_ms
from .._yaml_text import as_json
from ..errors import Error
from .arguments import add_policy_options, settings_from

_WARNED, _UNUSABLE = 1, 2
_TIMES = {
    "metric_window": "from a change in load until a reading shows it",
    "startup": "from requesting a replica until it serves",
    "warmup": "from then until its readings can be trusted",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Give a workload's Deployment and VPA too, in any of the files, to have them checked against its policy."
    )
    parser.add_argument("policies", metavar="POLICY", nargs="+", help="a file, a folder, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--strict", action="store_true", help="exit 1 if there is a warning")
    parser.add_argument("--ignore", action="append", default=[], metavar="CODE", help="leave out these findings")
    group = parser.add_argument_group("what the file does not say")
    for name, meaning in _TIMES.items():
        group.add_argument(f"--{name.replace('_', '-')}", metavar="TIME", help=meaning)
    group.add_argument(
        "--growth", type=float, default=5, metavar="PERCENT", help="how much load may rise in a minute (default: 5)"
    )
    add_policy_options(parser)


def run(options: argparse.Namespace) -> int:
    from .._check.report import CODES, check_files
    from .._check.subject import Given
    from .._report.findings import as_dict, as_text

    ignored = {code.strip() for codes in options.ignore for code in codes.split(",")}
    if unknown := sorted(ignored - set(CODES)):
        raise Error(f"unknown code {unknown[0]!r}; expected one of {', '.join(CODES)}", "--ignore")
    if not 0 <= options.growth < math.inf:
        raise Error("expected a percentage of 0 or more", "--growth")
    times = {name: getattr(options, name) for name in _TIMES}
    stated = {f"{name}_ms": to_ms(time, f"--{name.replace('_', '-')}") for name, time in times.items() if time}
    given = Given(**stated, growth_a_minute=options.growth / 100)

    reports = check_files(options.policies, given, options.name, settings_from(options))
    reports = [report for report in reports if not (report.is_skipped and "not-checked" in ignored)]
    for report in reports:
        report.findings = [each for each in report.findings if each.severity == "error" or each.code not in ignored]
    usable = [report for report in reports if not report.is_refused]
    try:
        if options.json:
            print(as_json({"policies": list(map(as_dict, reports))}), flush=True)
        elif usable:
            print(as_text(usable, len(reports) - len(usable)), flush=True)
    except BrokenPipeError:
        # The verdict stands though the reader has had enough. This stops Python from complaining at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for report in (report for report in reports if report.is_refused):
        (finding,) = report.findings
        where = ": ".join(filter(None, (report.file, report.name)))
        print(f"trimtab: {where}: {finding.reason} [{finding.code}]", file=sys.stderr)

    severities = {finding.severity for report in reports for finding in report.findings}
    return _UNUSABLE if "error" in severities else _WARNED if options.strict and "warning" in severities else 0
