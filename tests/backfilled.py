"""A made-up cluster: its objects, and a real Prometheus that promtool has filled with its past."""

import contextlib
import socket
import subprocess
import time
from dataclasses import dataclass
from urllib.request import urlopen

import numpy as np
import trimtab

START = 1_709_510_400


@dataclass
class Service:
    name: str
    # The HPA's, in percent.
    target: int = 30
    # The replicas that the mean demand keeps flat out, and the cores that each requests.
    size: float = 2
    cores: float = 1
    most: int = 40
    # Requests a second that a replica serves, if the service counts them.
    capacity: float | None = None
    monitored: bool = True

    def objects(self):
        metadata = {"name": self.name, "namespace": "shop"}
        cpu = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": self.target}}
        spec = {"minReplicas": 2, "maxReplicas": self.most, "metrics": [{"type": "Resource", "resource": cpu}]}
        spec["scaleTargetRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name}
        containers = [{"name": "app", "resources": {"requests": {"cpu": str(self.cores), "memory": "1Gi"}}}]
        workload = {"replicas": 2, "template": {"spec": {"containers": containers}}}
        return [
            {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec},
            {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": metadata | {"uid": "1f0e", "resourceVersion": "7"},
                "spec": workload,
            },
        ]

    def series(self, days, seed):
        """Each has a value for each minute, or NaN. Pods are replaced every day, and the first restarts at noon."""
        trace = trimtab.scenario("daily", rate=self.size, duration=f"{days}d", bin="1m", noise=0.02, seed=seed)
        ticks = trimtab.simulate(self.objects()[0], trace, capacity=1, startup="1m", max_wait="10s").to_pandas()
        ready, served = ticks.ready.to_numpy()[3::4], ticks.served.to_numpy().reshape(-1, 4).sum(1)
        labels, minutes = f'namespace="shop",deployment="{self.name}"', np.arange(len(ready))
        yield f"kube_deployment_spec_replicas{{{labels}}}", ticks.requested.to_numpy()[3::4]
        yield f"kube_deployment_status_replicas_ready{{{labels}}}", ready
        if self.capacity:
            yield f'requests_total{{service="{self.name}"}}', np.cumsum(trace.rate * 60 * self.capacity)
        for day, place in np.ndindex(days, ready.max()):
            today = (minutes >= day * 1440 - 1) & (minutes // 1440 <= day)
            used = np.cumsum(np.where(minutes // 1440 == day, served / ready * self.cores * (place < ready), 0))
            used -= (place == 0) * (minutes > day * 1440 + 720) * used[day * 1440 + 720]
            # A pod is first scraped just before it serves.
            alive = np.where(today & ((place < ready) | (place < np.roll(ready, -1))), 1, np.nan)
            pod = f'{{namespace="shop",pod="{self.name}-6d4f{day}-x{place:04}",container="app"'
            yield f"container_cpu_usage_seconds_total{pod}}}", used * alive
            if self.capacity:
                yield f'kube_pod_container_resource_requests{pod},resource="cpu"}}', self.cores * alive
                yield f"container_memory_working_set_bytes{pod}}}", 400 * 2**20 * alive


def dump(services):
    return {"apiVersion": "v1", "kind": "List", "items": [each for service in services for each in service.objects()]}


@contextlib.contextmanager
def prometheus(folder, services, days):
    """Yields its URL. It was down for half an hour on the second morning."""
    with open(folder / "past.om", "w") as file:
        for seed, service in enumerate(service for service in services if service.monitored):
            for name, values in service.series(days, seed):
                known = np.flatnonzero(np.isfinite(values))
                known = known[(known < 1900) | (known >= 1930)]
                rows = zip(values[known].tolist(), (START + 60 * known).tolist(), strict=True)
                file.writelines(f"{name} {value:.2f} {at}\n" for value, at in rows)
        file.write("# EOF\n")
    backfill = "promtool tsdb create-blocks-from --quiet --max-block-duration=2000h openmetrics past.om data"
    subprocess.run(backfill.split(), cwd=folder, check=True, stdout=subprocess.DEVNULL)
    (folder / "past.om").unlink()
    (folder / "prometheus.yml").write_text("")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = "--config.file=prometheus.yml --storage.tsdb.path=data --storage.tsdb.retention.time=100y --log.level=error"
    with subprocess.Popen(["prometheus", *flags.split(), f"--web.listen-address={address}"], cwd=folder) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), urlopen(f"http://{address}/-/ready", timeout=10):
                    break
                time.sleep(0.1)
            yield f"http://{address}"
        finally:
            server.terminate()
