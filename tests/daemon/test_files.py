"""The configuration, `check`, `compile`, and the files in deploy/."""

import re
import sys

import pytest
import trimtab
from daemon.rig import TRIMTABD
from programs import ROOT, output_of
from written_autoscalers import written

CONFIG = """\
listen: 127.0.0.1:0
workloads:
  mailer:
    mode: act
    policy:
      max: 40
      rules: [{total: {metric: depth, per_replica: 10}}]
    metrics:
      depth: {command: [echo, 0170]}
    target:
      command: {get: [echo, 3, 2], set: [touch]}
"""
SOURCE, TARGET = "{command: [echo, 0170]}", "command: {get: [echo, 3, 2], set: [touch]}"


@pytest.mark.parametrize(
    "content",
    [
        CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        f"---\n{CONFIG}...".encode(),
    ],
    ids=["plain", "windows", "utf-16", "markers"],
)
def test_check_says_what_it_would_decide_and_changes_nothing(daemon, content):
    daemon.config.write_bytes(content)
    before, done = sorted(daemon.folder.iterdir()), daemon.check()
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(
        "mailer (act)\n  metrics.depth: 170\n  target: 3 requested, 2 ready\n  Scale from 3 to 17"
    )
    assert sorted(daemon.folder.iterdir()) == before


def test_check_fails_for_a_program_that_is_not_there(daemon):
    daemon.config.write_text(CONFIG.replace("touch", "./fleet"))
    assert (daemon.check().returncode, daemon.check("--offline").returncode) == (1, 0)
    assert "target: error: ./fleet is not a program that can be run" in daemon.check().stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("listen", "lisen", "line 1: lisen: unknown key; did you mean listen?"),
        ("127.0.0.1:0", "9464", "line 1: listen: must be an address and a port"),
        ("listen: 127.0.0.1:0", "hosts: ['https://a']", "line 1: hosts: must be whole names"),
        ("listen: 127.0.0.1:0", "log_size: 1KiB", "line 1: log_size: must be at least 64KiB"),
        ("act", "shdow", "line 4: workloads.mailer.mode: did you mean shadow?"),
        ("mode: act", "timeout: 0", "line 4: workloads.mailer.timeout: this duration must be above 0"),
        ("mode: act", "mode: act\n    mode: shadow", "line 5: the key 'mode' is given twice"),
        ("max", "maxx", "line 6: workloads.mailer.policy.maxx: unknown key; did you mean max?"),
        ("depth:", "dept:", "workloads.mailer.metrics.depth: is required, since the policy reads it"),
        (
            "[echo, 0170]",
            "echo hunter2",
            "line 9: workloads.mailer.metrics.depth.command: expected a command as a list",
        ),
        (SOURCE, "'http://me:hunter2@a'", "line 9: workloads.mailer.metrics.depth: expected one of prometheus,"),
        (SOURCE, "{json: {url: 'me:hunter2@a'}}", "line 9: workloads.mailer.metrics.depth.json.url: must be like"),
        (
            SOURCE,
            "{json: {url: 'http://a', password: hunter2, pointr: /a}}",
            "json.pointr: unknown key; did you mean pointer?",
        ),
        (SOURCE, "{json: {url: 'http://a', password: hunter2}}", "json.username: goes with"),
        (SOURCE, "{json: {url: 'https://a', ca_file: fleet}}", "fleet: it holds no PEM certificate"),
        (SOURCE, "{scrape: {url: 'http://a', series: sum(x)}}", "scrape.series: must be like name"),
        (", set: [touch]", "", "line 11: workloads.mailer.target.command.set: is required"),
        (TARGET, "processes: {command: [a, '{port}']}", "processes.first_port: is required with {port}"),
        (TARGET, "processes: {command: [a], first_port: 65500}", "must leave room for 40 ports"),
        (TARGET, "processes: {command: [a, {port}]}", "processes.command[1]: expected text"),
        ("mailer", "m" * 231, "a name must have from 1 to 230 bytes"),
        ("max: 40", "max:\xa040", "line 6: a no-break space"),
        (CONFIG, "", "the file is empty"),
    ],
)
def test_a_refusal_names_the_line_and_the_field(daemon, old, new, message):
    daemon.config.write_text(CONFIG.replace(old, new))
    for done in daemon.check(), daemon.command("run", daemon.config):
        assert (done.returncode, done.stdout, "hunter2" in done.stderr) == (2, "", False)
        assert message in done.stderr


def test_a_file_past_the_limits_is_refused(daemon):
    lists = [f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, 12)]
    daemon.config.write_text(CONFIG.replace("max: 40", "\n      ".join(["a0: &a0 [x]", *lists])))
    assert daemon.check().returncode == 2
    assert "larger than" in daemon.command("check", "/dev/zero").stderr


def test_many_workloads_may_share_an_anchor(daemon):
    copies = "".join(f"  w{number}: {{<<: *first, mode: shadow}}\n" for number in range(500))
    daemon.config.write_text(CONFIG.replace("mailer:", "mailer: &first") + copies)
    assert daemon.check("--offline").returncode == 0


def test_the_manuals_configurations_are_valid(daemon):
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    blocks = [block for page in pages for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S)]
    configs = [block for block in blocks if re.search("^workloads:", block, re.M)]
    assert len(configs) >= 3
    daemon.put("mailer.yaml", (ROOT / "examples/policies/queue.yaml").read_text())
    for config in configs:
        daemon.config.write_text(config)
        assert daemon.check("--offline").stderr == ""
    autoscalers = [block for block in blocks if re.search("^kind: Autoscaler", block, re.M)]
    daemon.config.write_text("---\n".join(autoscalers))
    assert (len(autoscalers) >= 4, daemon.check("--offline").stderr) == (True, "")


def test_an_autoscaler_is_checked_without_a_cluster_and_is_not_a_file_to_run(daemon):
    autoscaler = (ROOT / "examples/autoscaler.yaml").read_text()
    among_others = f"apiVersion: v1\nkind: Service\n---\n{autoscaler}"
    daemon.config.write_text(among_others)
    assert daemon.check("--offline").stdout == f"{daemon.config} is valid.\n"
    for done in daemon.check(), daemon.command("run", daemon.config):
        assert (done.returncode, "line 2: this is a manifest" in done.stderr) == (2, True)
    daemon.config.write_text(f"{among_others}---\n{autoscaler.replace('max: 40', 'max: banana')}")
    line = daemon.config.read_text().partition("banana")[0].count("\n") + 1
    done = daemon.check("--offline")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"line {line}: spec.policy.max: expected a number, got 'banana'" in done.stderr


def test_every_autoscaler_that_the_workbench_writes_is_valid(daemon):
    daemon.config.write_text("---\n".join(written().values()))
    assert daemon.check("--offline").stdout == f"{daemon.config} is valid.\n"


def test_compile_writes_what_python_exports(daemon):
    source = ROOT / "examples/policies/schedule.yaml"
    for name in "policy.bin", "policy.h":
        output_of(TRIMTABD, "compile", source, "-o", daemon.folder / name)
        output_of(sys.executable, "-m", "trimtab", "export", source, "-o", daemon.folder / f"python-{name}")
        assert (daemon.folder / name).read_bytes() == (daemon.folder / f"python-{name}").read_bytes()


def test_a_stored_policy_may_be_an_imported_one(daemon):
    hpa = trimtab.load(ROOT / "examples/tuesday/hpa.yaml")
    (daemon.folder / "hpa.bin").write_bytes(hpa.to_bytes())
    metrics = {name: {"command": ["echo", "0.99"]} for name in hpa.metrics}
    daemon.configure({"w": daemon.workload("w", count=10, policy="hpa.bin", metrics=metrics)})
    assert "Scale from 10 to 11" in daemon.check().stdout


def test_the_daemon_has_the_librarys_version():
    assert output_of(TRIMTABD, "--version").split() == ["trimtabd", trimtab.__version__]


@pytest.mark.tools
def test_the_alerts_fire_when_they_should():
    output_of("promtool", "check", "rules", ROOT / "deploy/alerts.yaml")
    output_of("promtool", "test", "rules", ROOT / "tests/daemon/alerts.yaml")


@pytest.mark.tools
def test_what_is_installed_runs(tmp_path):
    prefix = tmp_path / "R&D tools"
    output_of("make", "--old-file=daemon", "install-daemon", f"PREFIX={prefix}")
    assert output_of(prefix / "bin/trimtabd", "--version").startswith("trimtabd")
    assert {"alerts.yaml", "dashboard.json", "recipes"} == {path.name for path in (prefix / "share/trimtab").iterdir()}
    assert "polkit.addRule" in (prefix / "share/trimtab/recipes/systemd.rules").read_text()
    assert not (prefix / "share/trimtab/alerts.yaml").is_symlink()
    unit = prefix / "lib/systemd/system/trimtabd.service"
    assert f'ExecStart="{prefix}/bin/trimtabd" run' in unit.read_text()
    output_of("systemd-analyze", "verify", "--recursive-errors=no", unit)
