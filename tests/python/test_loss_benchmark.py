"""The checked-in table of `auto`'s control quality is the one that this build gives."""

import subprocess
import sys

from programs import ROOT

FOLDER = ROOT / "benches" / "loss"


def test_the_table_is_current():
    printed = subprocess.run([sys.executable, FOLDER / "referee.py"], capture_output=True, text=True, check=True).stdout
    assert printed == (FOLDER / "table.md").read_text(), "run `make bench-loss`, and judge the difference"
