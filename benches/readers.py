"""Shows that `check` and the trace readers cost in proportion to their input: the CPU time at two sizes, in one run."""

import contextlib
import io
import json
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import trimtab
from trimtab._cli import main

CASES = Path(__file__).resolve().parent.parent / "tests/python/cases/files"


def manifests(case: str, *names: str) -> Callable[[int], str]:
    def repeated(count: int) -> str:
        copies = [(CASES / case).read_text()] * count
        for name in names:
            copies = [re.sub(rf"\b{name}\b", f"{name}{number}", text) for number, text in enumerate(copies)]
        return "---\n".join(copies)

    return repeated


def pods(count: int) -> str:
    points = [[[1_700_000_000 + 60 * (20 * pod + at), "1"] for at in range(30)] for pod in range(count)]
    return json.dumps([{"metric": {"pod": str(pod)}, "values": values} for pod, values in enumerate(points)])


def check(path: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if main(["check", str(path)]) != 0:
            raise SystemExit(f"{path} was refused")


def read(path: Path) -> None:
    trimtab.read_trace(path, kind=None if path.read_text().startswith("192") else "rate", column="*")


INPUTS = {
    "HPAs, each with its Deployment": (100, manifests("replicas-in-workload.yaml", "shop"), check),
    "Knative Services": (200, manifests("knative-spare-pod.yaml", "transcribe"), check),
    "CloudFormation templates": (50, manifests("aws-step-never-fires.yaml", "Target", "app", "Grow", "Shrink"), check),
    "Prometheus series of pods that come and go": (100, pods, read),
    "Copies of an access log of 40 lines": (500, lambda count: (CASES / "access-log.log").read_text() * count, read),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        for label, (count, make, run) in INPUTS.items():
            seconds = []
            for size in (2, count, 10 * count):
                path.write_text(make(size))
                began = time.process_time()
                run(path)
                seconds.append(time.process_time() - began)
            print(f"| {label} | {count:,} | {seconds[1]:.2f} s | {seconds[2]:.2f} s | {seconds[2] / seconds[1]:.0f} |")
