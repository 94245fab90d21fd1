"""The `trimtab` command. Each subcommand's module has `add_command(commands)`, which sets `run`."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from .._native import VERSION
from . import calibrate, check, compare, decide, export, replay, rightsize, scan, simulate, tune

COMMANDS = [
    calibrate,
    simulate,
    compare,
    tune,
    scan,
    check,
    decide,
    export,
    rightsize,
    replay,
]

BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="trimtab", description="Decide, try and check how many replicas to run.")
    parser.add_argument("--version", action="version", version=f"trimtab {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in COMMANDS:
        command.add_command(commands)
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
        print(
            f"trimtab: {error.filename}: {error.strerror}" if error.filename else f"trimtab: {error}", file=sys.stderr
        )
    except (ValueError, ImportError) as error:
        print(f"trimtab: {error}", file=sys.stderr)
    return BAD_INPUT
