"""`trimtab decide` and `trimtab export`, as a shell runs them."""

import json
import subprocess
import sys

import pytest
import trimtab
from programs import ROOT, build_c, output_of

TOTAL = str(ROOT / "examples/policies/total.yaml")


def run(*arguments, stdin=b""):
    return subprocess.run([sys.executable, "-m", "trimtab", *arguments], input=stdin, capture_output=True, check=False)


def test_decide_answers_each_line():
    lines = b'\xef\xbb\xbf{"t_ms": 0, "replicas": 4, "metrics": {"jobs": 500}}\r\n\n{"t_ms": 15000, "replicas": 17}'
    first, second = map(json.loads, run("decide", TOTAL, "--explain", stdin=lines).stdout.splitlines())
    assert (first["desired"], first["reason"], first["alerts"]) == (17, "proposal", {})
    assert (second["desired"], second["alerts"]) == (17, {"signal_missing": 15_000})
    assert "jobs is missing" in second["explanation"]


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["decide", TOTAL], b"{", "line 1: not valid JSON"),
        (["decide", TOTAL], b'\n{"t_ms": 0}', "line 2: replicas: is required"),
        (["decide", TOTAL], b'{"t_ms": 0, "replicas": 1, "redy": 1}', "redy: unknown key"),
        (["decide", TOTAL], b'{"t_ms": "now", "replicas": 1}', "t_ms: must be a whole number"),
        (["decide", "absent.yaml"], b"", "absent.yaml: No such file"),
        (["decide", TOTAL, "--setting", "tolerance=1"], b"", "only imported policies take settings"),
        (["export", TOTAL, "-o", TOTAL], b"", "is the policy itself"),
        (["export", TOTAL, "--format", "c", "--symbol", "a;b"], b"", "not a C identifier"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, stdin, message):
    done = run(*arguments, stdin=stdin)
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, message in line) == (2, True), line


@pytest.mark.parametrize("name", ["policy.bin", "policy.json"])
def test_an_export_loads_as_the_same_policy(tmp_path, name):
    assert run("export", TOTAL, "-o", str(tmp_path / name)).returncode == 0
    assert trimtab.load(tmp_path / name) == trimtab.load(TOTAL)


def test_an_export_that_moves_a_metric_to_another_place_says_so(tmp_path):
    said = []
    for keys in ["rate: a, backlog: b", "rate: a, backlog: c", "backlog: c, rate: a"]:
        (tmp_path / "queue.yaml").write_text(f"max: 9\nrules: [{{queue: {{{keys}, capacity: 1, drain: 9s}}}}]")
        done = run("export", str(tmp_path / "queue.yaml"), "-o", str(tmp_path / "policy.bin"))
        said.append((done.returncode, b"in the order a, c, and now has c, a" in done.stderr, bool(done.stderr)))
    assert said == [(0, False, False), (0, False, False), (0, True, True)]


def test_an_exported_array_compiles_whatever_the_names(tmp_path):
    hostile = '*/ "\\ ??/ #error'
    document = {"name": hostile, "max": 3, "rules": [{"total": {"metric": hostile, "per_replica": 1}}]}
    (tmp_path / "policy.json").write_text(json.dumps(document))
    assert run("export", str(tmp_path / "policy.json"), "-o", str(tmp_path / "policy.h")).returncode == 0
    (tmp_path / "main.c").write_text(
        '#include <trimtab.h>\n#include "policy.h"\n'
        "int main(void) { size_t n; "
        "return trimtab_storage_size_stored(trimtab_policy, sizeof trimtab_policy, &n, 0); }\n"
    )
    assert output_of(build_c(tmp_path / "main.c", tmp_path)) == ""
