"""`trimtab decide`: observations in, decisions out, as JSON Lines."""

import argparse
import json
import sys
from typing import Any

from .._native import Controller
from ..errors import Error, about
from .arguments import add_policy_options, policy_from

_REQUIRED = ("t_ms", "replicas")
_KEYS = (*_REQUIRED, "ready", "metrics", "unix_ms", "status_replicas", "pods", "admitted")
_DECISION_KEYS = (
    *("t_ms", "replicas", "desired", "reason", "proposed", "rule", "until_ms", "state"),
    *("admit", "concurrency_limit", "warm_pool", "startup_ms", "alerts", "conditions"),
)
_MAX_LINE_BYTES = 16 * 2**20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'An observation: {"t_ms": 15000, "replicas": 4, "ready": 4, "metrics": {"jobs": 500}}'
    parser.add_argument("policy", metavar="POLICY")
    parser.add_argument("--explain", action="store_true", help="add an explanation to each decision")
    parser.add_argument("--log", metavar="FILE", help="append to a decision log, for `trimtab replay`")
    add_policy_options(parser)


def run(options: argparse.Namespace) -> None:
    controller = Controller(policy_from(options.policy, options), log=options.log)
    for number, line in enumerate(iter(lambda: sys.stdin.buffer.readline(_MAX_LINE_BYTES), b""), start=1):
        if not line.strip():
            continue
        with about(line=number):
            decision = controller.step(**_observation(line))
        explanation = {"explanation": decision.explain()} if options.explain else {}
        print(json.dumps({key: getattr(decision, key) for key in _DECISION_KEYS} | explanation), flush=True)


def _observation(line: bytes) -> dict[str, Any]:
    if len(line) >= _MAX_LINE_BYTES:
        raise Error("an observation may take at most 16 MiB", code="too-large")
    try:
        observation = json.loads(line)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON at column {error.colno}: {error.msg}; give one object on each line"
        raise Error(problem, code="syntax") from None
    except RecursionError:
        raise Error("the JSON is nested too deeply", code="too-large") from None
    if not isinstance(observation, dict):
        raise Error("expected an object with t_ms, replicas and metrics")
    for key in observation:
        if key not in _KEYS:
            raise Error(f"unknown key; expected {', '.join(_KEYS)}", key)
    for key in _REQUIRED:
        if key not in observation:
            raise Error("is required", key)
    return observation
