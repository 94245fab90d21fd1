from fractions import Fraction

import pytest
from trimtab._kubernetes.quantities import parse_quantity, to_thousandths


@pytest.mark.parametrize(
    ("value", "exact"),
    [
        *[("1.5", "1.5"), (".25", "0.25"), ("4.", 4), ("007", 7), (" -500m ", "-0.5"), ("+2k", 2000)],
        *[("1E", 10**18), ("1E3", 1000), ("1e-2", "0.01"), ("1.5Ki", 1536), ("100Ei", 2**63 - 1)],
        *[(".", 0), ("+", 0), ("m", 0), ("0.1n", "1e-9"), ("-1e-20", "-1e-9"), (3, 3), (0.1, "0.1"), (1e-05, "1e-5")],
    ],
)
def test_reads_exactly(value, exact):
    assert parse_quantity(value, "value") == Fraction(exact)


@pytest.mark.parametrize(
    "value", ["1K", "1ki", "1e", "1 k", "1e3m", "", "1e999999999", "1e-999999999", "1,5", True, None, float("nan")]
)
def test_refuses_and_names_the_field(value):
    with pytest.raises(ValueError, match=r"^target\.value: "):
        parse_quantity(value, "target.value")


@pytest.mark.parametrize(("value", "count"), [("1500u", 2), ("1n", 1), ("-1500u", -2), (8.082, 8082), ("0", 0)])
def test_thousandths_round_away_from_zero(value, count):
    assert to_thousandths(value, "value") == count


def test_thousandths_fit_64_bits():
    assert to_thousandths("9223372036854775807m", "value") == 2**63 - 1
    with pytest.raises(ValueError, match=r"^value: .*too large"):
        to_thousandths("9223372036854775808m", "value")
