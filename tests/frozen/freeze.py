"""Freezes what this version stores and exports. `make freeze` runs it at each release."""

import inspect
import json
import pickle
import re
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import trimtab
from frozen import rust_api
from histories import example_policies, unruly_run
from programs import ROOT
from trimtab._cli import COMMANDS
from trimtab._policy.keys import KEYS

STEPS_BEFORE, STEPS_LOGGED = 300, 25


def interface():
    """What programs can depend on in Python, on the command line and in a policy, as one name each."""
    names = {f"key {key.tag} {key.path} {key.kind}" for key in KEYS.values()}
    for name in trimtab.__all__:
        item = getattr(trimtab, name)
        members = vars(item) if inspect.isclass(item) else {}
        for path, member in {name: item, **{f"{name}.{m}": getattr(item, m) for m in members if m[0] != "_"}}.items():
            names.add(path)
            if inspect.isroutine(member):
                for place, argument in enumerate(inspect.signature(member).parameters.values()):
                    by_place = argument.kind <= argument.POSITIONAL_OR_KEYWORD
                    names.add(f"{path}({argument.name}{f' at {place}' if by_place else ''})")
    for command in (module.__name__.rpartition(".")[2] for module in COMMANDS):
        usage = subprocess.check_output([sys.executable, "-m", "trimtab", command, "--help"], text=True)
        names |= {f"trimtab {command} {flag}" for flag in re.findall(r"--[a-z-]+", usage.partition("\n\n")[0])}
    return names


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

    (folder / "interface.txt").write_text("".join(f"{name}\n" for name in sorted(interface())))
    shutil.copy(ROOT / "include/trimtab.h", folder)
    shutil.copy(Path(__file__).with_name("host.c"), folder)


def freeze_rust(version):
    source, name = Path(__file__).with_name("rust") / "src", f"v{version.replace('.', '_')}"
    (source / f"{name}.rs").write_text(rust_api.module(ROOT))
    with (source / "lib.rs").open("a") as modules:
        modules.write(f"#[rustfmt::skip]\nmod {name};\n")


if __name__ == "__main__":
    release = Path(__file__).with_name(trimtab.__version__)
    release.mkdir()  # A release's folder is never written twice.
    freeze(release)
    freeze_rust(trimtab.__version__)
