#!/usr/bin/env python3
"""Has trimtabd scale real workers through a burst, and replays its log. usage: demo.py TRIMTABD FOLDER"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import trimtab
from broker import Broker

HERE = Path(__file__).resolve().parent
# Only a fault takes this long, however busy the machine.
PATIENCE_S = 60


def say(text: str) -> None:
    print(f"\n--- {text}", flush=True)


def prepare(folder: Path, port: int) -> Path:
    """The example's files, on ports that are free."""
    shutil.rmtree(folder / "state", ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "worker.py", folder)
    config = folder / "trimtabd.yaml"
    config.write_text((HERE / config.name).read_text().replace(":8470", f":{port}").replace(":9464", ":0"))
    return config


def main(trimtabd: str, folder: Path) -> int:
    broker, log = Broker(0), folder / "state" / "jobs.log"
    say("trimtabd runs workers for a queue of jobs, and prints each decision. Its address below shows a page.")
    with subprocess.Popen(
        [trimtabd, "run", "--verbose", prepare(folder, broker.server_port)], stderr=sys.stdout
    ) as daemon:
        try:
            for rate in broker.burst():
                say(f"{rate} jobs arrive each second")
            deadline = time.monotonic() + PATIENCE_S
            while time.monotonic() < deadline and trimtab.read_log(log).replicas.iloc[-1] > 0:
                time.sleep(1)
        finally:
            daemon.terminate()
    counts = trimtab.read_log(log).replicas
    say(f"The fleet grew to {counts.max()} and ended at {counts.iloc[-1]}.")
    print(f"It did {len(broker.done)} of {broker.queued} jobs.")
    say(f"trimtab replay {log}")
    replay = subprocess.run([sys.executable, "-m", "trimtab", "replay", log], check=False)
    return int(bool(daemon.returncode or replay.returncode or counts.iloc[-1] or len(broker.done) < broker.queued))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
