"""The README and the manual: their examples run, their links lead somewhere, and they name what there is."""

import json
import re

import documented
import pytest
import trimtab
from programs import ROOT
from trimtab._policy.keys import KEYS

PAGES = documented.pages(ROOT)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run(page, tmp_path, monkeypatch):
    documented.run(page, ROOT / "examples", tmp_path, monkeypatch)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_every_page_that_the_code_names_exists():
    folders = ["benches", "config/src", "core", "daemon/src", "deploy", "examples", "ffi-c", "include", "make", "tools"]
    suffixes = {".c", ".h", ".hpp", ".mk", ".py", ".rs", ".yaml"}
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in suffixes]
    named = {page for path in files for page in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_counts_and_sizes_are_those_that_were_recorded():
    shown = re.findall(r"\d[\d,]*\d", (ROOT / "docs/evidence/performance.md").read_text())
    recorded = json.loads((ROOT / "benches/figures.json").read_text())
    assert {name: figure for name, figure in recorded.items() if f"{figure:,}" not in shown} == {}


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []


def test_the_manual_names_every_native_key_and_python_name():
    words = set(re.findall(r"\w+", " ".join(page.read_text() for page in PAGES)))
    # The header describes the keys that only importers write.
    native = [key.path.split(".")[-1] for key in KEYS.values() if key.tag < 400]
    assert [name for name in [*native, *trimtab.__all__] if name not in words and name != "__version__"] == []
