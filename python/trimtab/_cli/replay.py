"""`trimtab replay`: proves that a log's decisions repeat, or shows what another policy would have answered."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from .._words import counted
from ..errors import Error
from .arguments import add_policy_options, policy_from

if TYPE_CHECKING:
    from .._logs.replay import Answers, Replay

DOES_NOT_REPEAT = 1
DAMAGED = 2
_MAX_ROWS = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits with 1 if a decision that this release's logic made does not repeat, or else 2 if there is damage."
    )
    parser.add_argument("logs", metavar="LOG", nargs="+", help="a decision log, or its rotated files, oldest first")
    parser.add_argument("--policy", metavar="OTHER", help="show what this policy would have answered")
    parser.add_argument("--json", action="store_true", help="write the result as JSON")
    add_policy_options(parser)


def run(options: argparse.Namespace) -> int:
    from .._logs.replay import replay

    if options.policy is None and (options.name or options.setting):
        raise Error("--name and --setting: these need --policy, since a log holds its own")
    result = replay(options.logs, policy=options.policy and policy_from(options.policy, options), steps=options.json)
    lines = _describe_answers(result.other) if result.other else _describe_proof(result)
    if result.damaged:
        skipped = counted(sum(place["bytes"] for place in result.damaged), "byte")
        lines.append(f"Not read: {skipped}, in {counted(len(result.damaged), 'place')}.")
    fields = vars(result) | (vars(result.other) if result.other else {})
    shown = {name: value for name, value in fields.items() if name not in ("other", "stretches")}
    print(json.dumps(shown, default=asdict) if options.json else "\n".join(lines))
    return DOES_NOT_REPEAT if result.differences and not result.other else DAMAGED if result.damaged else 0


def _describe_proof(result: Replay) -> list[str]:
    lines, decisions = [], counted(result.decisions, "decision")
    if result.first_difference:
        lines += [f"Not repeated: {result.differences:,} of {decisions}.", *_difference(result.first_difference)]
    elif result.decisions:
        lines.append(f"Repeated exactly: {decisions}, from a log of {counted(result.segments, 'segment')}.")
    elif not result.other_logic:
        lines.append("The log holds no decisions.")
    for other in result.other_logic:
        lines.append(
            f"Other logic: {counted(other.decisions, 'decision')} from revision {other.revision}. This release "
            f"has revision {result.revision} and answers {other.differences:,} differently, which is not a fault."
        )
    return lines


def _difference(first: dict[str, Any]) -> list[str]:
    logged, replayed = first["logged"], first["replayed"]
    place = f"The first is row {first['index']} (t_ms {first['t_ms']}, segment {first['segment']}):"
    if "refused" in replayed:
        return [place, f"  its observation is refused: {replayed['refused']}"]
    changed = (key for key in logged if logged[key] != replayed[key])
    return [place, *(f"  {key}: logged {logged[key]}, replayed {replayed[key]}" for key in changed)]


def _describe_answers(answers: Answers) -> list[str]:
    decisions = counted(answers.decisions, "decision")
    if not answers.higher and not answers.lower:
        return [f"The other policy asks for the same count throughout {decisions}."]
    rows = [
        f"{stretch.t_ms:>14} {stretch.steps:>6} {stretch.logged:>7} {stretch.other:>6}  {stretch.other_reason}"
        for stretch in answers.stretches
        if stretch.logged != stretch.other
    ]
    return [
        f"Of {decisions}, the other policy asks for more in {answers.higher:,} and for fewer in {answers.lower:,}.",
        "It is given the logged fleet at each step, not the one that it would have built.",
        "",
        f"{'from t_ms':>14} {'steps':>6} {'logged':>7} {'other':>6}  its reason",
        *rows[:_MAX_ROWS],
        *([f"... and {len(rows) - _MAX_ROWS:,} more; --json gives them all."] if len(rows) > _MAX_ROWS else []),
    ]
