"""Python and the daemon parse YAML apart, and then share one reader. Both must store what every release stored."""

import json
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pytest
import trimtab
from histories import example_policies
from programs import ROOT
from trimtab import _native

NATIVE_FILES = [
    path
    for path in sorted((ROOT / "examples").rglob("*.yaml"))
    if "\nrules:" in path.read_text() and "\n---" not in path.read_text()
]
FROZEN = {
    f"{runs.parent.name}/{name}": (run["document"], (runs.parent / f"{name}.policy").read_bytes())
    for runs in sorted((ROOT / "tests/frozen").glob("*/runs.json"))
    for name, run in json.loads(runs.read_text()).items()
}


@pytest.mark.parametrize("path", NATIVE_FILES, ids=lambda path: str(path.relative_to(ROOT)))
def test_text_and_its_parsed_document_give_the_same_bytes(path):
    assert _native.read_policy(path.read_bytes()) == trimtab.load(path).to_bytes()


@pytest.mark.parametrize("name", example_policies())
def test_an_export_as_json_is_read_as_the_same_bytes(name):
    policy = example_policies()[name]
    assert _native.read_policy(json.dumps(policy.to_dict(), indent="\t").encode()) == policy.to_bytes()


@pytest.mark.parametrize(("document", "stored"), FROZEN.values(), ids=FROZEN)
def test_a_frozen_document_gives_its_frozen_bytes(document, stored):
    assert trimtab.Policy.from_dict(document).to_bytes() == stored
    assert _native.read_policy(json.dumps(document).encode()) == stored


def test_pythons_own_types_stand_for_what_a_file_would_say():
    def stored(most, window, value, start):
        schedule = {"from": start, "until": "2027-03-09", "min": 2}
        rules = (MappingProxyType({"target": {"metric": "cpu", "value": value}}), {"schedule": schedule})
        return _native.store_policy({"max": most, "down": {"window": window}, "rules": rules})

    plain = stored(9, "1500ms", 0.5, "2027-03-02")
    assert stored(np.int64(9), timedelta(seconds=1.5), np.float32(0.5), date(2027, 3, 2)) == plain
    assert stored(9.0, Decimal("1.5"), Fraction(1, 2), "2027-03-02") == plain


def test_a_document_that_holds_itself_is_refused():
    document = {"max": 1}
    document["rules"] = [document]
    with pytest.raises(ValueError, match="nested too deeply"):
        trimtab.Policy.from_dict(document)


GOOD = "max: 9\nrules:\n  - total:\n      metric: jobs\n      per_replica: 1\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", GOOD.replace("metric", "metrc"), "line 4: rules[0].total.metrc: unknown key; did you mean metric?"),
        ("a.yaml", GOOD.replace(": 1", ": 0"), "line 5: rules[0].total.per_replica: must be a finite number above 0"),
        ("a.yaml", f"{GOOD}---\n{GOOD}name: b\nmin: 10\n", "b: line 13: min: must not be above max"),
        ("a.json", '{\n"rules": [],\n"max": true\n}', "line 3: max: expected a number, got true"),
    ],
)
def test_a_refusal_names_the_file_the_line_and_the_field(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match="line") as refusal:
        trimtab.load_all(tmp_path / name)
    assert str(refusal.value) == f"{tmp_path / name}: {message}"
