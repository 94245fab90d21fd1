"""Runs a recording of the VPA through Rust, C and Python. Each gives a tuple for every recommendation.

The Rust and C drivers read words from standard input, in which -1 is an absent amount:

    V count (key number)...               starts a recommender
    O t_ms pod millicores bytes           observes usage
    K t_ms pod request                    observes a kill
    R request request limit limit killed_after_ms age_ms

`R` prints five amounts for each resource, and the update's action, `grows` and `difference`.
"""

import os
import re
import warnings

import trimtab
from programs import ROOT, build_c, output_of
from trimtab._durations import to_ms
from trimtab._vertical.amounts import to_amount, to_pair, to_reading

# Enough that no limit on evictions applies.
REPLICAS = 4
AMOUNTS = ("target", "lower", "upper", "uncapped_target", "limit")


def policy_of(scenario):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", trimtab.PolicyWarning)
        return trimtab.load_vertical(scenario["manifest"], settings=scenario["settings"])


def calls(scenario):
    for step in scenario["steps"]:
        if seen := step.get("observe"):
            # Parsing a quantity takes longer than observing it.
            seen = {**seen, "cpu": seen.get("cpu") and to_reading("cpu", seen["cpu"]) / 1000}
            yield from (
                ("observe", {**seen, "t_ms": seen["t_ms"] + n * step["every_ms"]}) for n in range(step["times"])
            )
        if "out_of_memory" in step:
            yield "out_of_memory", step["out_of_memory"]
        if "recommend" in step:
            yield "recommend", {**step["recommend"], "age": step["age"]}


def through_python(scenarios, _folder):
    answers = []
    for scenario in scenarios:
        policy = policy_of(scenario)
        recommender = trimtab.Recommender(policy, container="app")
        for name, arguments in calls(scenario):
            age = arguments.pop("age") if name == "recommend" else None
            sizing = getattr(recommender, name)(**arguments)
            if age is not None:
                update = policy.update(sizing, age=age, replicas=REPLICAS)
                amounts = [
                    -1 if (amount := getattr(advice, field, None)) is None else round(amount * scale)
                    for advice, scale in ((sizing.cpu, 1000), (sizing.memory, 1))
                    for field in AMOUNTS
                ]
                answers.append((*amounts, update.action, update.grows, update.difference))
    return answers


def through_c(scenarios, folder):
    return _answers(output_of(build_c(ROOT / "tests/drivers/vertical.c", folder), stdin=_script(scenarios)))


def through_rust(scenarios, _folder):
    command = [os.environ.get("CARGO", "cargo"), "run", "-q", "-p", "trimtab-driver", "--bin", "vertical"]
    return _answers(output_of(*command, stdin=_script(scenarios)))


def _answers(output):
    lines = map(str.split, output.splitlines())
    return [(*map(int, amounts), action, grows == "1", float(gap)) for *amounts, action, grows, gap in lines]


def _script(scenarios):
    keys = dict(re.findall(r"#define TRIMTAB_VERTICAL_(\w+) (\d+)", (ROOT / "include/trimtab.h").read_text()))
    words, pods = [], {}
    for scenario in scenarios:
        settings = policy_of(scenario)._numbers("app")
        words += ["V", len(settings), *(each for name in settings for each in (keys[name.upper()], settings[name] + 0))]
        for name, given in calls(scenario):
            where = [given.get("t_ms"), pods.setdefault(given.get("pod"), len(pods))]
            if name == "observe":
                words += ["O", *where, *(to_reading(resource, given.get(resource)) for resource in ("cpu", "memory"))]
            elif name == "out_of_memory":
                words += ["K", *where, to_amount("memory", given.get("request") or 0, "request")]
            else:
                words += ["R", *to_pair(given.get("requests"), ""), *to_pair(given.get("limits"), "")]
                words += [given.get(key) and to_ms(given[key], key) for key in ("killed_after", "age")]
    return " ".join("-1" if word is None else str(word) for word in words)
