"""Runs the example firmware under QEMU. `make firmware` builds it."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import trimtab
from frozen.examples import each_release, unpack
from programs import ROOT, build_c, output_of

M4 = ROOT / "build" / "m4"
GATEWAY = ROOT / "examples" / "firmware" / "rust"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trimtab"
DECISION = re.compile(r"(\d+) ms: (\S+) a second, (\S+) waiting: (\d+) \((\w+)\)")


def log_of(image):
    frames = subprocess.run([ROOT / "tools" / "qemu-m4", image], capture_output=True, check=True).stdout
    decode = ["defmt-print", "-e", image, "--log-format", "{s}"]
    path = {**os.environ, "PATH": f"{os.environ['PATH']}:{CACHE / 'bin'}"}
    return subprocess.run(decode, input=frames, capture_output=True, check=True, env=path).stdout.decode().splitlines()


@pytest.fixture(scope="module")
def log():
    return log_of(M4 / "gateway.elf")


@each_release
def test_each_releases_gateway_still_runs(release, tmp_path):
    gateway = unpack(release, tmp_path) / "examples/firmware/rust"
    manifest, target, built = gateway / "Cargo.toml", "thumbv7em-none-eabihf", ROOT / "target/cross"
    manifest.write_text(manifest.read_text().replace("../../../core", str(ROOT / "core")))
    build = [ROOT / "tools/xcargo", "build", "--release", "--target", target, "--target-dir", built]
    subprocess.run(build, cwd=gateway, check=True)
    lines = log_of(built / target / "release/gateway")
    assert "resumed from a snapshot" in lines
    assert DECISION.fullmatch(lines[-1])


def test_the_gateways_policy_is_the_export_of_its_yaml():
    assert (GATEWAY / "policy.bin").read_bytes() == trimtab.load(GATEWAY / "policy.yaml").to_bytes()


def test_the_gateway_starts_afresh_and_resumes_after_its_reset(log):
    boots = {index: line for index, line in enumerate(log) if not DECISION.fullmatch(line)}
    assert boots == {0: "starting afresh: the stored bytes are cut short", 21: "resumed from a snapshot"}
    assert log[22].startswith("0 ms: ")


def test_the_gateway_decides_like_a_controller_that_was_never_reset(log):
    steps = [match.groups() for match in map(DECISION.fullmatch, log) if match]
    logged = [(int(desired), reason.lower()) for *_, desired, reason in steps]

    def replay(forget_at):
        replicas, decisions = 2, []
        for index, (_, arrivals, depth, *_) in enumerate(steps):
            if index in (0, forget_at):
                controller = trimtab.Controller(trimtab.load(GATEWAY / "policy.yaml"))
            decision = controller.step(t_ms=30_000 * index, replicas=replicas, metrics=[float(arrivals), float(depth)])
            replicas = decision.desired
            decisions.append((replicas, decision.reason.replace("_", "")))
        return decisions

    assert len(logged) == 60
    assert logged == replay(forget_at=None)
    assert logged != replay(forget_at=20), "the snapshot should matter"


def test_the_gateway_takes_little_flash():
    """Copying its snapshot with volatile accesses would take tens of kilobytes more."""
    text = output_of("arm-none-eabi-size", M4 / "gateway.elf").splitlines()[1].split()[0]
    assert int(text) < 72 * 1024


def test_the_c_firmware_grows_at_once_and_shrinks_after_the_window():
    lines = output_of(ROOT / "tools" / "qemu-m4", M4 / "minimal.elf").splitlines()
    assert [int(line.split()[2]) for line in lines] == [2, 9, 9, 9, 9, 9, 9, 2, 2]
    assert lines[3] == "minute 3: 9 (down_window)"


def test_the_example_host_prints_the_same_on_aarch64(tmp_path):
    source, program = ROOT / "examples/c/host.c", tmp_path / "aarch64"
    output_of("aarch64-linux-gnu-gcc", "-static", "-Iinclude", source, "build/aarch64/libtrimtab.a", "-o", program)
    assert output_of("qemu-aarch64", program) == output_of(build_c(source, tmp_path))
