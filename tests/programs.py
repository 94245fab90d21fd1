"""Builds C and C++ programs against the library as it ships. `make lib` builds that."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIB = ROOT / "build" / "lib"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build_c(source, folder, *, flags=()):
    """Gives the path of the program, built with sanitizers and the static library."""
    program = Path(folder) / Path(source).stem
    compiler = [os.environ.get("CC", "cc"), "-std=c99", "-g", *WARNINGS, *SANITIZERS, *flags]
    subprocess.run([*compiler, f"-I{ROOT / 'include'}", source, LIB / "libtrimtab.a", "-o", program], check=True)
    return program


def output_of(*command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False, cwd=ROOT)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout
