import pytest
import trimtab


def rule_of(zone):
    document = {"max": 9, "rules": [{"forecast": {"metric": "m", "per_replica": 1, "zone": zone}}]}
    return trimtab.Policy.from_dict(document).to_dict()["rules"][0]["forecast"]["zone"]


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"),
        (" america/new_york ", "EST5EDT,M3.2.0,M11.1.0"),
        ("Asia/Kathmandu", "<+0545>-5:45"),
        # As 0.1.0 stored it. A forecast's snapshot fits only the same rule.
        ("Europe/Dublin", "IST-1GMT0,M10.5.0,M3.5.0/1"),
        ("UTC", "UTC0"),
        ("Etc/GMT+2", "<-02>2"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "CET-1CEST,M3.5.0,M10.5.0/3"),
        ("<+03>-3", "<+03>-3"),
    ],
)
def test_names_become_rules_and_rules_pass_through(name, rule):
    assert rule_of(name) == rule


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Europe/Berln", "did you mean Europe/Berlin"),
        ("Tokyo", "did you mean Asia/Tokyo"),
        ("", "unknown time zone"),
        ("../zones", "unknown time zone"),
        ("Europe", "unknown time zone"),
        ("UTC+2", "ambiguous"),
        ("+02:00", "ambiguous"),
        (2, "must be a time zone"),
    ],
)
def test_a_bad_zone_is_refused_by_field(name, message):
    with pytest.raises(ValueError, match=rf"^rules\[0\]\.forecast\.zone: .*{message}"):
        rule_of(name)
