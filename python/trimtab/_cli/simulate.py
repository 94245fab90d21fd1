"""`trimtab simulate`: replays a trace through a policy."""

import argparse
import json
import warnings

from .._files import write_whole
from .._traces import trace_from_arguments
from .arguments import Commands, policy_from
from .model import add_replay_options, check_outputs, model_from, write_report


def add_command(commands: Commands) -> None:
    summary = "replay a trace through a policy, and print cost, lost work and backlog"
    parser = commands.add_parser("simulate", help=summary, description=summary)
    parser.add_argument("policy", metavar="POLICY")
    parser.add_argument("--explain", metavar="TIME", help="explain the decision at a date, a duration, or `worst`")
    parser.add_argument("--snapshot", metavar="FILE", help="save what was learned, for a live controller to start from")
    add_replay_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from .._api.simulation import simulate

    check_outputs(options, [options.policy])
    policy, model = policy_from(options.policy, options), model_from(options)
    result = simulate(policy, trace_from_arguments(options.trace, options), **model)
    explanation = options.explain and result.explain(None if options.explain == "worst" else options.explain)
    write_report(result, options)
    if options.snapshot:
        if result.trace.start_ms is None:
            warnings.warn("--snapshot: the trace has no dates, so daily patterns will be out of step", stacklevel=1)
        # Some hosts take the file's age as the downtime.
        write_whole(options.snapshot, result.snapshot(), modified_ms=result._result.last_step_unix_ms)
    if options.json:
        about = {"generated": result.trace.generated, "signals": result.signals, "notes": result.notes}
        print(json.dumps(result.summary | about | ({"explanation": explanation} if explanation else {}), indent=2))
    else:
        print(f"{result}\n\n{explanation}" if explanation else result)
