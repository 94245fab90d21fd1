"""`trimtab compare`: several policies on one trace, beside a fixed fleet."""

import argparse
import json
from pathlib import Path

from .._traces import trace_from_arguments
from .arguments import Commands, policy_from
from .model import add_replay_options, check_outputs, model_from, write_report


def add_command(commands: Commands) -> None:
    summary = "replay a trace through several policies and a fixed fleet sized for the peak"
    parser = commands.add_parser("compare", help=summary, description=summary)
    parser.add_argument("policies", metavar="POLICY", nargs="+")
    add_replay_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from .._api.comparison import Comparison
    from .._workbench.simulated import compared

    check_outputs(options, options.policies)
    policies, model = [(Path(path).stem, policy_from(path, options)) for path in options.policies], model_from(options)
    result = Comparison(compared(policies, trace_from_arguments(options.trace, options), model))
    write_report(result, options)
    print(json.dumps(result.summary, indent=2) if options.json else result)
