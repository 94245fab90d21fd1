import pytest
from drivers import vertical
from vectors import scenarios

FIELDS = [(resource, field) for resource in ("cpu", "memory") for field in vertical.AMOUNTS]
# Half of the weight, to within 1e-15, lies below a bucket here, so the last bit of a sum decides the median.
TIES = [("long-012", [("cpu", "lower", 510, 547)])]


def differences(answer, expect):
    *amounts, action, grows, difference = answer
    recorded = [(expect[resource] or {}).get(field) for resource, field in FIELDS]
    ours = [None if amount < 0 else amount for amount in amounts]
    found = [(*where, a, b) for where, a, b in zip(FIELDS, ours, recorded, strict=True) if a != b]
    if (action in ("evict", "resize"), grows) != (expect["evict"], expect["grows"]):
        found.append((action, grows))
    if expect["difference"] is not None and difference != pytest.approx(expect["difference"], rel=1e-8):
        found.append(difference)
    return found


@pytest.mark.parametrize("through", [vertical.through_python, vertical.through_c, vertical.through_rust])
def test_every_recommendation_and_update_is_the_vpas_own(through, tmp_path):
    recorded = [
        (each["name"], step["expect"]) for each in scenarios("vpa") for step in each["steps"] if "expect" in step
    ]
    answers = through(scenarios("vpa"), tmp_path)
    compared = zip(recorded, answers, strict=True)
    wrong = [(name, found) for (name, expect), answer in compared if (found := differences(answer, expect))]
    assert (len(recorded), wrong) == (1885, TIES)
