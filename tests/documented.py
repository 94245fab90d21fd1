"""Runs the examples of a page of the manual, today's or a release's, against today's build."""

import os
import re
import subprocess
import sys
from pathlib import Path

import trimtab
from programs import ROOT, build_c, output_of

# An example that needs a server or a file of the reader's own has this on the line before it.
NOT_RUN = "<!-- needs your own data -->"
BLOCK = re.compile(rf"^({NOT_RUN}\n)?```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
RUNNABLE = {"trimtab", "echo", "for", "cat", "cc", "run", "build/service"}
FRAGMENT_HOST = Path(__file__).with_name("c") / "fragment.c"


def pages(root):
    return [root / "README.md", *sorted((root / "docs").rglob("*.md"))]


def blocks(page, *, needs_data=False):
    found = BLOCK.findall(page.read_text())
    return [(language, code) for not_run, language, code in found if bool(not_run) == needs_data]


def script(language, code):
    if language == "console":
        return "\n".join(line.removeprefix("$ ") for line in code.splitlines() if line.startswith("$ "))
    return code if language == "sh" else ""


def run_script(text):
    """Runs it if it needs only `trimtab`, a C compiler and the library, which is already built."""
    text = text.removeprefix("make lib\n")
    if text and set(re.findall(r"^[\w/]+", text, re.MULTILINE)) <= RUNNABLE:
        done = subprocess.run(["sh", "-e", "-c", text], capture_output=True, check=False)
        assert done.returncode == 0, (text, done.stderr)


def run_c(code):
    """A fragment goes in a host that declares what the manual leaves to the reader."""
    Path("fragment.inc").write_text(code)
    run_script("trimtab export examples/policies/queue.yaml -o policy.h")
    output_of(build_c(FRAGMENT_HOST, Path.cwd(), flags=["-std=c11", "-Wno-unused", f"-I{Path.cwd()}"]))


def run(page, examples, folder, monkeypatch):
    """Runs a page's Python, shell, policies and C in `folder`, which stands for a clone that has `examples`."""
    (folder / "build").mkdir()
    for name, target in {"examples": examples, "include": ROOT / "include", "build/lib": ROOT / "build/lib"}.items():
        (folder / name).symlink_to(target)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("TMPDIR", str(folder))
    names = {"trimtab": trimtab}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "c":
            run_c(code)
        elif language == "yaml" and re.search("^rules:", code, re.MULTILINE):
            Path("block.yaml").write_text(code)
            assert trimtab.load("block.yaml").kind == "native"
        else:
            run_script(script(language, code))
