"""Each static build runs a workload, under QEMU where the machine is of the other kind. `make test-daemon-static`."""

import platform

import pytest
from daemon.rig import vector
from programs import ROOT, output_of


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_a_static_build_scales_a_workload(daemon, site, machine):
    program = ROOT / "build" / "static" / machine / "trimtabd"
    assert "NEEDED" not in output_of("readelf", "--dynamic", program)
    daemon.program = [program] if machine == platform.machine() else [f"qemu-{machine}", program]
    site.pages["/api/v1/query"] = vector(170)
    # A name, since a static program has to resolve it without loading libraries.
    source = {"prometheus": {"url": f"http://localhost:{site.server_port}", "query": "jobs"}}
    daemon.start({"w": daemon.workload("w", metrics={"jobs": source})})
    daemon.reaches("w", 17)
    site.pages["/api/v1/query"] = vector(20)
    daemon.reaches("w", 2)
    daemon.stop()
    assert set(daemon.replayed("w").desired) == {2, 17}
