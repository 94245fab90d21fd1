import re
from pathlib import Path

import trimtab

ROOT = Path(__file__).parents[3]


def test_the_readmes_lines_find_the_cause_and_mend_it(tmp_path, monkeypatch, capsys, command):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    lines = next(block for block in blocks if "trimtab.tune" in block)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(lines, names)
    assert "83% held by the rate limit on growing" in capsys.readouterr().out
    assert Path("tuesday.png").read_bytes().startswith(b"\x89PNG")
    before, after = (trimtab.simulate(**names["case"] | own).summary for own in ({}, {"policy": "tuned-hpa.yaml"}))
    assert after["slow_share"] <= 0.01 < before["slow_share"]
    assert after["loss"] <= 0.001 < before["loss"]
    assert after["replica_seconds"] < before["replica_seconds"]
    assert command("check", "--strict", "tuned-hpa.yaml")[0] == 0
