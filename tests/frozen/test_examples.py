"""What each release documented still runs, as it is or after a step that CHANGELOG.md gives."""

import json
import os
import re
import sys
import warnings
from functools import cache

import documented
import pytest
import trimtab
from frozen.examples import RELEASES, UPGRADES, each_release, stored, unpack
from programs import ROOT, build_c, output_of

PAGES = {
    f"{release.name}/{name}": (release, name)
    for release in RELEASES
    for name in stored(release)
    if name.endswith(".md")
}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return cache(lambda release: unpack(release, tmp_path_factory.mktemp(release.name)))


def scripts(root, **which):
    found = [block for page in documented.pages(root) for block in documented.blocks(page, **which)]
    return "\n".join(documented.script(*block) for block in found).replace("\\\n", " ")


def test_this_version_is_frozen():
    assert trimtab.__version__ in [release.name for release in RELEASES]


@pytest.mark.parametrize(("pattern", "words"), [(pattern, words) for pattern, _, words in UPGRADES])
def test_each_upgrade_is_needed_and_in_the_changelog(pattern, words):
    assert any(re.search(pattern.encode(), content) for release in RELEASES for content in stored(release).values())
    assert words in " ".join((ROOT / "CHANGELOG.md").read_text().split())


@pytest.mark.parametrize(("release", "page"), PAGES.values(), ids=PAGES)
def test_a_pages_examples_run(release, page, clone, tmp_path, monkeypatch):
    documented.run(clone(release) / page, clone(release) / "examples", tmp_path, monkeypatch)


@each_release
def test_commands_that_need_the_readers_data_have_their_flags(release, clone):
    lines = re.findall(r"^trimtab (\w+) (.*)", scripts(clone(release), needs_data=True), re.MULTILINE)
    assert lines
    for command, arguments in lines:
        known = re.findall(r"--[a-z-]+", output_of(sys.executable, "-m", "trimtab", command, "--help"))
        assert set(re.findall(r"--[a-z-]+", arguments)) <= set(known)


@each_release
def test_the_make_targets_are_still_there(release, clone):
    targets = set(re.findall(r"\bmake ((?!bench|fuzz|test-)[\w-]+)", scripts(clone(release))))
    assert "install" in " ".join(targets)
    database = output_of("make", "--print-data-base", "--dry-run", "clean")
    assert targets <= set(re.findall(r"^([\w-]+):", database, re.MULTILINE))


@each_release
def test_the_example_policies_load_and_decide(release, clone):
    paths = [*(clone(release) / "examples").glob("policies/*"), *clone(release).rglob("policy.*[ln]")]
    assert len(paths) > 16
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", trimtab.PolicyWarning)
        policies = [policy for path in paths for policy in trimtab.load_all(path)]
    for policy in policies:
        decision = trimtab.Controller(policy).step(t_ms=0, replicas=policy.max, metrics=[1] * len(policy.metrics))
        assert policy.min <= decision.desired <= policy.max


@each_release
def test_the_notebook_runs(release, clone, monkeypatch):
    monkeypatch.chdir(clone(release) / "examples/tuesday")
    monkeypatch.setenv("MPLBACKEND", "agg")
    with open("tuesday.ipynb") as notebook:
        cells = ["".join(cell["source"]) for cell in json.load(notebook)["cells"] if cell["cell_type"] == "code"]
    assert any("trimtab.tune" in cell for cell in cells)
    exec("\n".join(cells), {})


@each_release
def test_the_c_firmware_runs_on_the_host(release, clone, tmp_path):
    program = build_c(clone(release) / "examples/firmware/c/main.c", tmp_path, flags=["-std=c11"])
    assert [int(line.split()[2]) for line in output_of(program).splitlines()] == [2, 9, 9, 9, 9, 9, 9, 2, 2]


@each_release
def test_the_rust_examples_run(release, clone, tmp_path):
    found = [code for page in clone(release).rglob("*.md") for kind, code in documented.blocks(page) if kind == "rust"]
    (tmp_path / "rust.md").write_text("".join(f"```rust\n{code}```\n" for code in found))
    build = [os.environ.get("CARGO", "cargo"), "build", "-p", "trimtab", "--features=alloc", "--message-format=json"]
    built = [name for line in output_of(*build).splitlines() for name in json.loads(line).get("filenames", [])]
    [library] = [name for name in built if name.endswith("/libtrimtab.rlib")]
    options = ["--edition=2024", f"--extern=trimtab={library}", f"-L{os.path.dirname(library)}/deps"]
    assert found
    assert f"ok. {len(found)} passed" in output_of("rustdoc", "--test", *options, tmp_path / "rust.md")
