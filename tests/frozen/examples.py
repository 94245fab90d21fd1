"""Keeps what a release documented, so that its examples can be run without the repository's history."""

import io
import re
import subprocess
import tarfile
from pathlib import Path

import documented
import pytest

ARCHIVE = "examples.tar.xz"
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob(f"*/{ARCHIVE}"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
# The files of the manual that only `trimtabd` can judge, by their folder under `daemon/`.
DAEMON_FILES = {
    "workloads": r"^workloads:",
    "autoscalers": r"^kind: Autoscaler",
    "kubernetes": r"^prometheus:",
}
# What a program that follows the release must change: a pattern, its replacement, and the words of CHANGELOG.md for it.
UPGRADES = [
    (
        r"trimtab_meter_end\((.*)\);",
        r"trimtab_meter_finish(\1, TRIMTAB_OUTCOME_SERVED);",
        "call `trimtab_meter_finish`",
    ),
    (r"meter->end\((.*)\);", r"meter->finish(\1, TRIMTAB_OUTCOME_SERVED);", "or `Meter::finish`"),
]


def freeze(root, release):
    """Stores the folder `examples`, and each page with nothing but its blocks of code."""
    tracked = subprocess.check_output(["git", "ls-files", "examples"], cwd=root, text=True).splitlines()
    files = {name: (root / name).read_bytes() for name in tracked}
    for page in [*documented.pages(root), *root.glob("core/README.md")]:
        if code := "\n".join(block[0] for block in documented.BLOCK.finditer(page.read_text())):
            files[str(page.relative_to(root))] = code.encode()
    with tarfile.open(release / ARCHIVE, "x:xz") as archive:
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    freeze_daemon_files(root, release / "daemon")


def freeze_daemon_files(root, folder):
    named = {f"example-{path.stem}": path.read_text() for path in root.glob("examples/daemon/*.yaml")}
    for page in documented.pages(root):
        found = [code for language, code in documented.blocks(page) if language == "yaml"]
        named |= {f"{page.parent.name}-{page.stem}-{number}": code for number, code in enumerate(found, 1)}
    for name, code in named.items():
        for kind, pattern in DAEMON_FILES.items():
            if re.search(pattern, code, re.MULTILINE):
                (folder / kind).mkdir(parents=True, exist_ok=True)
                (folder / kind / f"{name}.yaml").write_text(code)


def stored(release):
    """Each file of the release by its path, as it was."""
    with tarfile.open(release / ARCHIVE) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def unpack(release, folder):
    """Writes the release's files in `folder`, after the steps of the changelog."""
    for name, content in stored(release).items():
        for pattern, replacement, _ in UPGRADES:
            content = re.sub(pattern.encode(), replacement.encode(), content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
