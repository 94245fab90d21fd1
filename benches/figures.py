"""Prints each count and size beside its target. `make bench` builds what it runs. See docs/evidence/performance.md."""

import argparse
import json
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import python_step
import trimtab
from cost import instructions

ROOT = Path(__file__).resolve().parent.parent
BENCH, M4 = ROOT / "build" / "bench", ROOT / "build" / "m4"
RECORD = ROOT / "benches" / "figures.json"
# Another release of a compiler moves a figure by a few percent.
SLACK = 1.05

STEPS = 9_600
KIB = 1024


class Figure(NamedTuple):
    name: str
    value: int
    unit: str
    target: int | None = None
    # Whether the target is the least that will do, and not the most.
    at_least: bool = False


def output(*command: object) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True).stdout


def reported(*command: object) -> dict[str, int]:
    """What a program prints as lines of a name and a number."""
    return {name: int(number) for name, number in map(str.split, output(*command).splitlines())}


def callgrind(function: str, program: str, *arguments: int | str, each_call: bool = False) -> list[int]:
    """The instructions within `function`: their total, or those of each call."""
    dumps = [f"--dump-after={function}", "--combine-dumps=yes"] if each_call else []
    return instructions(f"--toggle-collect={function}", *dumps, BENCH / program, *arguments)


def host() -> Iterator[Figure]:
    def step(rule: str = "hpa", window_s: int = 300, pods: int = 0, steps: int = STEPS) -> float:
        return callgrind("trimtab_step", "step", rule, steps, window_s, pods)[0] / steps

    yield Figure("x86-64: HPA step", round(step()), "instructions", 900)
    yield Figure("x86-64: native target step", round(step("target")), "instructions", 1000)
    for rule, most in [("hpa", 110), ("knative", 130), ("concurrency", 130)]:
        longer = step(rule, 3600) / step(rule, 60)
        yield Figure(f"x86-64: {rule} with a 1 h window against 60 s", round(100 * longer), "%", most)
    further = (step(pods=1000, steps=200) - step(pods=100, steps=200)) / 900
    yield Figure("x86-64: each further pod", round(further), "instructions", 40)
    yield Figure("x86-64: HPA controller's RAM", reported(BENCH / "step", "hpa", 1, 300, 0)["bytes"], "bytes", 2 * KIB)

    for case, admit, limit, target in [
        ("admitted", 1, -1, 100),
        ("admitted far below a concurrency limit", 1, 800, 100),
        ("admitted near a concurrency limit", 1, 4, None),
        ("shed", 0, -1, None),
    ]:
        each = callgrind("requests", "meter", 100_000, admit, limit)[0] / 100_000
        yield Figure(f"meter: request {case}", round(each), "instructions", target)

    for case, seconds in [
        ("service every 15 s", (15, 60, 10)),
        ("service every second", (1, 60, 10)),
        ("worker every 15 s", (15, 60, 300)),
        ("worker with a day's start-up", (300, 86_400, 259_200)),
    ]:
        calls = callgrind("measured", "auto", *seconds, each_call=True)
        yield Figure(f"auto: {case}, mean", round(sum(calls) / len(calls)), "instructions")
        yield Figure(f"auto: {case}, worst", max(calls), "instructions", 20_000)

    calls = callgrind("measured", "slo", each_call=True)
    yield Figure("slo: step, mean", round(sum(calls) / len(calls)), "instructions")
    yield Figure("slo: step, worst", max(calls), "instructions", 20_000)
    yield Figure("slo: controller's RAM", reported(BENCH / "slo")["bytes"], "bytes", 16 * KIB)


def cortex_m4() -> Iterator[Figure]:
    qemu = ROOT / "tools" / "qemu-m4"
    for build, program in [("HPA build", "step-hpa.elf"), ("full build", "step.elf")]:
        step = reported(qemu, BENCH / program, "hpa", STEPS, 300, 0)
        yield Figure(f"Cortex-M4, {build}: HPA step, mean", step["mean"], "instructions", 6_000)
        yield Figure(f"Cortex-M4, {build}: HPA step, worst", step["worst"], "instructions", 20_000)
        yield Figure(f"Cortex-M4, {build}: HPA step's stack", step["stack"], "bytes", 2 * KIB)
        yield Figure(f"Cortex-M4, {build}: HPA controller's RAM", step["bytes"], "bytes", 2 * KIB)

    runs = []
    for path in sorted((ROOT / "examples" / "policies").glob("*.yaml")):
        for policy in trimtab.load_all(path):
            (BENCH / "policy.bin").write_bytes(policy.to_bytes())
            runs.append(reported(qemu, BENCH / "any.elf", (BENCH / "policy.bin").relative_to(Path.cwd())))
    yield Figure("Cortex-M4, full build: any example's stack", max(run["stack"] for run in runs), "bytes", 2 * KIB)
    yield Figure("Cortex-M4, full build: any example's init stack", max(run["init"] for run in runs), "bytes", 3 * KIB)


def flash_of(library: str, functions: str) -> int:
    """Code and constants of the library's `functions`, a pattern, and of all that they call."""
    names = re.findall(rf" T (trimtab_(?:{functions}))$", output("arm-none-eabi-nm", "-g", M4 / library), re.MULTILINE)
    image = BENCH / "flash.elf"
    keep = [f"--require-defined={name}" for name in names]
    output(
        "arm-none-eabi-ld", "--gc-sections", "-z", "noexecstack", "-e", "trimtab_step", *keep, M4 / library, "-o", image
    )
    text, data = output("arm-none-eabi-size", image).splitlines()[1].split()[:2]
    return int(text) + int(data)


def flash() -> Iterator[Figure]:
    yield Figure("flash: HPA build", flash_of("libtrimtab-hpa.a", "init|step"), "bytes")
    yield Figure("flash: HPA build, terse", flash_of("libtrimtab-hpa-terse.a", "init|step"), "bytes", 34 * KIB)
    everyday = "init|init_stored|step|snapshot|restore|log_segment|log_step|log_event"
    full = flash_of("libtrimtab.a", everyday)
    yield Figure("flash: every rule and format", full, "bytes")
    terse = flash_of("libtrimtab-terse.a", everyday)
    yield Figure("flash: every format, and every rule but slo, terse", terse, "bytes", 120 * KIB)
    for part, functions in [
        ("explain", "explain"),
        ("the meter", "meter_.*"),
        ("vertical sizing", "vertical_.*"),
        ("every other function, these included,", ".*"),
    ]:
        yield Figure(f"flash: {part} adds", flash_of("libtrimtab.a", f"{everyday}|{functions}") - full, "bytes")


def timed() -> Iterator[Figure]:
    """Ratios of times, each from one run."""
    import sweep  # Only this needs Numba.

    ours, plain = python_step.compare()
    yield Figure(f"Python: step of {ours:.0f} ns against plain {plain:.0f} ns", round(100 * ours / plain), "%", 99)
    for name, share in sweep.speeds().items():
        yield Figure(f"sweep: {name} against a special-purpose loop", round(100 * share), "%", 50, at_least=True)


def show(figure: Figure) -> bool:
    """Prints the figure, and says whether it meets its target."""
    met = figure.target is None or (figure.value >= figure.target if figure.at_least else figure.value <= figure.target)
    verdict = "" if figure.target is None else f"target {figure.target:>6,}  {'met' if met else 'MISSED'}"
    print(f"{figure.name:<52}{figure.value:>8,} {figure.unit:<13}{verdict}".rstrip(), flush=True)
    return met


def regressions(figures: list[Figure]) -> Iterator[str]:
    recorded = json.loads(RECORD.read_text())
    for name in sorted(recorded.keys() ^ {figure.name for figure in figures}):
        yield f"{name}: either measured or recorded, but not both"
    for name, value, unit, *_ in figures:
        if value > SLACK * recorded.get(name, value):
            yield f"{name}: grew from {recorded[name]:,} to {value:,} {unit}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--guard", action="store_true", help=f"fail on growth over {RECORD.name}, not on a missed target")
    mode.add_argument("--record", action="store_true", help=f"write the figures to {RECORD.name}")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore", trimtab.PolicyWarning)
    figures, missed = [], 0
    for group in (host, cortex_m4, flash):
        for figure in group():
            figures.append(figure)
            missed += not show(figure)

    if arguments.record:
        RECORD.write_text(json.dumps({figure.name: figure.value for figure in figures}, indent=2) + "\n")
    elif arguments.guard:
        if grown := list(regressions(figures)):
            sys.exit("\n".join([*grown, "If that is meant, run `make bench-record`."]))
    else:
        # Times vary, so these never fail the run.
        for figure in timed():
            show(figure)
        if missed:
            sys.exit(f"{missed} of the counts and sizes missed their targets")


if __name__ == "__main__":
    main()
