"""The runbook has a row for each alert that is shipped, and for no other."""

import re

import yaml
from programs import ROOT

RUNBOOK = (ROOT / "docs/guide/runbook.md").read_text()
ROWS = dict(re.findall(r"^\| `(Trimtab\w+)` \| .+ \| (.+) \|$", RUNBOOK, re.MULTILINE))
GROUPS = yaml.safe_load((ROOT / "deploy/alerts.yaml").read_text())["groups"]
RULES = {rule["alert"]: rule["expr"] for group in GROUPS for rule in group["rules"]}


def test_it_says_what_to_do_for_each_shipped_alert():
    assert sorted(ROWS) == sorted(RULES)


def test_it_says_what_to_do_for_each_alert_of_a_policy():
    names = re.search(r'alert=~"(.+?)"', RULES["TrimtabPolicyAlert"])[1].split("|")
    assert [name for name in names if f"`{name}`" not in ROWS["TrimtabPolicyAlert"]] == []
