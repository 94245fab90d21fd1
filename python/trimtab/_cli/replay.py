"""`trimtab replay`: proves that a log's decisions repeat, or shows what another policy would have answered."""

import argparse
import json
from typing import Any

from .._logs.replay import Comparison, Proof, Stretch
from .._native import LOGIC_REVISION
from .arguments import Commands, add_policy_options, policy_from

DOES_NOT_REPEAT = 1
DAMAGED = 2
_MOST_ROWS = 40


def add_command(commands: Commands) -> None:
    summary = "check that each decision in a log repeats, or try another policy on its readings"
    epilog = "Exits with 1 if a decision that this release's logic made does not repeat, or else 2 if there is damage."
    parser = commands.add_parser("replay", help=summary, description=summary, epilog=epilog)
    parser.add_argument("logs", metavar="LOG", nargs="+", help="a decision log, or its rotated files, oldest first")
    parser.add_argument("--policy", metavar="OTHER", help="show what this policy would have answered")
    parser.add_argument("--json", action="store_true", help="write the result as JSON")
    add_policy_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.policy is None:
        if options.name or options.setting:
            raise ValueError("--name and --setting: these need --policy, since a log holds its own")
        result = _prove(options.logs)
        lines = _describe_proof(result)
    else:
        result, stretches = _compare(options)
        lines = _describe_comparison(result, stretches)
    if damaged := result["damaged"]:
        skipped = _counted(sum(place["bytes"] for place in damaged), "byte")
        lines.append(f"Not read: {skipped}, in {_counted(len(damaged), 'place')}.")
    print(json.dumps(result) if options.json else "\n".join(lines))
    return DOES_NOT_REPEAT if result.get("first_difference") else DAMAGED if damaged else 0


def _prove(logs: list[str]) -> dict[str, Any]:
    proof = Proof()
    proof.read(logs)
    own = proof.by_revision.pop(LOGIC_REVISION)
    return {
        "revision": LOGIC_REVISION,
        "segments": proof.segments,
        "cut_offs": proof.cut_offs,
        "damaged": proof.damaged,
        **vars(own),
        "other_logic": [{"revision": revision, **vars(tally)} for revision, tally in proof.by_revision.items()],
    }


def _describe_proof(result: dict[str, Any]) -> list[str]:
    lines, decisions = [], _counted(result["decisions"], "decision")
    if result["differences"]:
        lines += [f"Not repeated: {result['differences']:,} of {decisions}.", *_difference(result["first_difference"])]
    elif result["decisions"]:
        lines.append(f"Repeated exactly: {decisions}, from a log of {_counted(result['segments'], 'segment')}.")
    elif not result["other_logic"]:
        lines.append("The log holds no decisions.")
    for other in result["other_logic"]:
        lines.append(
            f"Other logic: {_counted(other['decisions'], 'decision')} from revision {other['revision']}. This release "
            f"has revision {result['revision']} and answers {other['differences']:,} differently, which is not a fault."
        )
    return lines


def _difference(first: dict[str, Any]) -> list[str]:
    logged, replayed = first["logged"], first["replayed"]
    place = f"The first is row {first['index']} (t_ms {first['t_ms']}, segment {first['segment']}):"
    if "refused" in replayed:
        return [place, f"  its observation is refused: {replayed['refused']}"]
    changed = (key for key in logged if logged[key] != replayed[key])
    return [place, *(f"  {key}: logged {logged[key]}, replayed {replayed[key]}" for key in changed)]


def _compare(options: argparse.Namespace) -> tuple[dict[str, Any], list[Stretch]]:
    comparison = Comparison(policy_from(options.policy, options), in_full=options.json)
    comparison.read(options.logs)
    comparison.understudy.check_metrics()
    stretches = comparison.stretches
    return {
        "segments": comparison.segments,
        "cut_offs": comparison.cut_offs,
        "damaged": comparison.damaged,
        "decisions": comparison.decisions,
        "higher": sum(stretch.steps for stretch in stretches if stretch.other > stretch.logged),
        "lower": sum(stretch.steps for stretch in stretches if stretch.other < stretch.logged),
        "steps": comparison.steps,
    }, stretches


def _describe_comparison(result: dict[str, Any], stretches: list[Stretch]) -> list[str]:
    decisions = _counted(result["decisions"], "decision")
    if not result["higher"] and not result["lower"]:
        return [f"The other policy asks for the same count throughout {decisions}."]
    rows = [
        f"{stretch.t_ms:>14} {stretch.steps:>6} {stretch.logged:>7} {stretch.other:>6}  {stretch.other_reason}"
        for stretch in stretches
        if stretch.logged != stretch.other
    ]
    return [
        f"Of {decisions}, the other policy asks for more in {result['higher']:,} and for fewer in {result['lower']:,}.",
        "It is given the logged fleet at each step, not the one that it would have built.",
        "",
        f"{'from t_ms':>14} {'steps':>6} {'logged':>7} {'other':>6}  its reason",
        *rows[:_MOST_ROWS],
        *([f"... and {len(rows) - _MOST_ROWS:,} more; --json gives them all."] if len(rows) > _MOST_ROWS else []),
    ]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
