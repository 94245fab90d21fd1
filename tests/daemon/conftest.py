import threading

import pytest
from daemon.rig import Daemon, Site


@pytest.fixture
def daemon(tmp_path):
    daemon = Daemon(tmp_path)
    yield daemon
    try:
        if daemon.process and daemon.process.returncode is None:
            daemon.stop()
    finally:
        if daemon.process:
            daemon.kill()
        print("".join(daemon.lines[-60:]))


@pytest.fixture
def site():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.05]).start()
        yield site
        site.closing.set()
        site.shutdown()
