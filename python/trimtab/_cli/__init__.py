"""The `trimtab` command. Each subcommand's module has `add_arguments(parser)` and `run(options)`."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from .._native import VERSION
from . import calibrate, check, compare, decide, export, replay, rightsize, scan, simulate, tune

COMMANDS = {
    calibrate: "fit a service's capacity, start-up time and latency to its own history",
    simulate: "replay a trace through a policy, and print cost, lost work and backlog",
    compare: "replay a trace through several policies and a fixed fleet sized for the peak",
    tune: "find the cheapest settings within a latency or loss budget, and write the policy that has them",
    scan: "calibrate, check and tune each service of a cluster, and rank them by money and by risk",
    check: "print each policy's dead time, and what is likely to go wrong with it",
    decide: "read observations from standard input and write decisions, as JSON Lines",
    export: "write a policy as bytes, a C array or an Autoscaler, or show its native form",
    rightsize: "recommend a container's requests and limits from its usage",
    replay: "check that each decision in a log repeats, or try another policy on its readings",
}

BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="trimtab", description="Decide, try and check how many replicas to run.")
    parser.add_argument("--version", action="version", version=f"trimtab {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module, summary in COMMANDS.items():
        command = commands.add_parser(module.__name__.rpartition(".")[2], help=summary, description=summary)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    options = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            return int(options.run(options) or 0)
    except BrokenPipeError:
        # The reader has had enough. This stops Python from complaining when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else error
        print(f"trimtab: {problem}", file=sys.stderr)
    except (ValueError, ImportError) as error:
        print(f"trimtab: {error}", file=sys.stderr)
    return BAD_INPUT
