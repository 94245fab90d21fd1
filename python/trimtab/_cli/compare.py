"""`trimtab compare`: several policies on one trace, beside a fixed fleet."""

import argparse
from pathlib import Path

from .arguments import policy_from
from .model import add_replay_options, check_outputs, model_from, show
from .trace import trace_from_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policies", metavar="POLICY", nargs="+")
    add_replay_options(parser)


def run(options: argparse.Namespace) -> None:
    from .._api.comparison import Comparison
    from .._workbench.simulated import compared

    check_outputs(options, options.policies)
    policies, model = [(Path(path).stem, policy_from(path, options)) for path in options.policies], model_from(options)
    result = Comparison(compared(policies, trace_from_arguments(options.trace, options), model))
    show(result, options, result.summary)
