"""Runs many targets under Kubernetes' HPA controller and then under trimtabd, on one test bed. `make bench-kubernetes`.

Each target is a Deployment with one external metric. Both controllers read the metric once for each decision, so
the metrics API counts the decisions of both alike. Exits with 1 if trimtabd misses a target.
"""

import argparse
import itertools
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import trimtab
from daemon.rig import TRIMTABD
from kubernetes.rig import Namespace, external, reference
from kubernetes.testbed import Testbed, eventually
from programs import output_of
from trimtab._migration import to_autoscaler

INTERVAL_S = 15
# The share of targets whose load moves in each interval, so that both controllers also write.
MOVING = 0.02
MOST_SHARE = 0.5


@dataclass
class Result:
    decisions: int
    fewest: int
    longest_gap_s: float
    cpu_ms: float
    resident_mib: float
    anonymous_mib: float


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid, key):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(here, names, pid, intervals):
    times, loads = {name: [] for name in names}, dict.fromkeys(names, 20)
    for name in names:
        here.set(name, lambda _, name=name: times[name].append(time.monotonic()) or loads[name])
    eventually(lambda: all(len(each) >= 2 for each in times.values()), 600)

    began, cpu_before, moving = time.monotonic(), cpu_s(pid), iter(names)
    for _ in range(intervals):
        loads |= dict.fromkeys(itertools.islice(moving, int(MOVING * len(names))), 40)
        time.sleep(INTERVAL_S)
    ended, cpu = time.monotonic(), cpu_s(pid) - cpu_before
    resident, anonymous = memory_mib(pid, "VmRSS"), memory_mib(pid, "RssAnon")
    within = [[at for at in each if began <= at <= ended] for each in times.values()]
    longest = max(later - earlier for each in within for earlier, later in itertools.pairwise([began, *each, ended]))
    eventually(lambda: all(here.count(name) == 4 for name in names if loads[name] == 40))
    decisions = sum(map(len, within))
    return Result(decisions, min(map(len, within)), longest, 1000 * cpu / decisions, resident, anonymous)


def hpa(name):
    spec = {"scaleTargetRef": reference(name), "maxReplicas": 10, "metrics": [external(name, 10)]}
    return {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": spec}


def compare(testbed, folder, targets, intervals):
    names = [f"w{number}" for number in range(targets)]
    testbed.run("kubectl", "apply", "--server-side", "-f", "-", stdin=output_of(TRIMTABD, "crd"))
    here = Namespace(testbed, "bench", folder)
    here.install()

    def for_each(action):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(action, names))

    def deploy(name):
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
        here.create(
            "Deployment", name, {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template}
        )
        here.set(name, 20)

    def copy(name):
        manifest, _ = to_autoscaler(trimtab.Policy.from_dict(hpa(name)))
        here.create("Autoscaler", name, manifest["spec"] | {"mode": "act"})

    for_each(deploy)
    for_each(lambda name: here.create("HorizontalPodAutoscaler", name, hpa(name)["spec"]))
    testbed.start_controllers("horizontalpodautoscaling", INTERVAL_S)
    theirs = measure(here, names, testbed.processes["kube-controller-manager"].pid, intervals)
    testbed.kill("kube-controller-manager")
    here.delete("HorizontalPodAutoscaler", "")

    for_each(lambda name: here.edit("Deployment", name, replicas=2))
    for_each(copy)
    daemon = here.start()
    try:
        ours = measure(here, names, daemon.process.pid, intervals)
        late = re.findall(r"^trimtab_late_turns_total\{.*\} (\d+)", daemon.get("/metrics"), re.MULTILINE)
        assert len(late) == targets
        return theirs, ours, sum(map(int, late))
    finally:
        daemon.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=1000)
    parser.add_argument("--intervals", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Testbed(Path(folder)).running() as testbed:
        theirs, ours, late = compare(testbed, Path(folder), options.targets, options.intervals)
    print("| Controller | Decisions | Fewest for a target | Longest gap | CPU a decision | Resident | Anonymous |")
    print("|---|---|---|---|---|---|---|")
    for name, each in [("HPA", theirs), ("`trimtabd`", ours)]:
        print(
            f"| {name} | {each.decisions:,} | {each.fewest} | {each.longest_gap_s:.1f} s | {each.cpu_ms:.2f} ms "
            f"| {each.resident_mib:.0f} MiB | {each.anonymous_mib:.0f} MiB |"
        )
    cpu, memory = ours.cpu_ms / theirs.cpu_ms, ours.resident_mib / theirs.resident_mib
    print(f"\ntrimtabd took {cpu:.2f} of the CPU and {memory:.2f} of the memory, and {late} of its turns ran late.")
    return int(max(cpu, memory) > MOST_SHARE or late > 0 or ours.longest_gap_s >= 2 * INTERVAL_S)


if __name__ == "__main__":
    sys.exit(main())
