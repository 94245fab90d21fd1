"""Freezes what this version stores and documents. `make freeze` runs it at each release."""

import json
import pickle
from itertools import islice
from pathlib import Path

import trimtab
from frozen import examples
from histories import example_policies, unruly_run
from programs import ROOT

STEPS_BEFORE, STEPS_LOGGED = 300, 25


def eventful_stretch(policy):
    """A snapshot, and observations after it over which the count moves and the controller asks for a change."""
    for seed in range(100):
        run = islice(unruly_run(policy, seed, STEPS_BEFORE + STEPS_LOGGED), STEPS_BEFORE, None)
        snapshots, observations = zip(*((controller.snapshot(), seen) for controller, seen in run), strict=True)
        controller = trimtab.Controller.restore(policy, snapshots[0])
        acts = any(controller.step(**seen).desired != seen["replicas"] for seen in observations)
        if acts and len({seen["replicas"] for seen in observations}) > 3:
            return snapshots[0], observations
    raise ValueError(f"the count hardly moves under {policy}")


def freeze_run(policy, stem):
    """Stores the policy, a snapshot, and a log of what followed it. Gives what they hold."""
    snapshot, observations = eventful_stretch(policy)
    stem.with_suffix(".policy").write_bytes(policy.to_bytes())
    stem.with_suffix(".snapshot").write_bytes(snapshot)
    controller, desired = trimtab.Controller.restore(policy, snapshot, log=stem.with_suffix(".log")), []
    for seen in observations:
        desired.append(controller.step(**seen).desired)
        if desired[-1] != seen["replicas"]:
            controller.log_event("commanded", t_ms=seen["t_ms"], replicas=desired[-1])
    return {"document": policy.to_dict(), "desired": desired}


def freeze(folder):
    runs = {}
    for name, policy in example_policies().items():
        stem = name.replace(".yaml:", "-").removesuffix("-0")
        runs[stem] = freeze_run(policy, folder / stem)
    rows = ",\n".join(f"{json.dumps(stem)}: {json.dumps(run)}" for stem, run in runs.items())
    (folder / "runs.json").write_text(f"{{\n{rows}\n}}\n")

    recommender = trimtab.Recommender(trimtab.load_vertical(ROOT / "examples/vertical/web.yaml"), container="app")
    for minute in range(24 * 60 + 1):
        recommender.observe(t_ms=minute * 60_000, pod="web-a", cpu="500m", memory="400Mi")
    (folder / "vertical.snapshot").write_bytes(recommender.snapshot())
    controller = trimtab.Controller.restore(example_policies()["hpa.yaml:0"], (folder / "hpa.snapshot").read_bytes())
    (folder / "objects.pickle").write_bytes(pickle.dumps((controller, recommender), protocol=4))


if __name__ == "__main__":
    release = Path(__file__).with_name(trimtab.__version__)
    release.mkdir()  # A release's folder is never written twice.
    freeze(release)
    examples.freeze(ROOT, release)
