"""Kubernetes quantities (`500m`, `1.5Gi`, `2e3`), read exactly."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from reprlib import repr as brief

from ..errors import Error

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_QUANTITY = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]|))")
_NANO = 10**9
_INT64_MAX = 2**63 - 1
_MAX_TEXT_LENGTH = 256
_MAX_EXPONENT = 1000


def parse_quantity(value: object, field: str) -> Fraction:
    """The value that Kubernetes gives a quantity: rounded away from zero to `1n`, binary forms capped at 2^63 - 1."""
    if isinstance(value, Fraction):
        return value
    if isinstance(value, int) and value.bit_length() > _MAX_TEXT_LENGTH:
        raise Error("the quantity is out of range", field)
    text = str(value).strip() if isinstance(value, str | Real | Decimal) else ""
    match = _QUANTITY.fullmatch(text) if 0 < len(text) <= _MAX_TEXT_LENGTH else None
    if not match:
        raise Error(f"expected a Kubernetes quantity such as 2, 500m, 10k or 1.5Gi, got {brief(value)}", field)
    sign, whole, decimals, exponent, suffix = match.groups("")
    size = Fraction(int(whole + decimals or 0), 10 ** len(decimals))
    if suffix in _BINARY:
        size = min(size * 2 ** _BINARY[suffix], Fraction(_INT64_MAX))
    else:
        power = int(exponent) if exponent else _DECIMAL[suffix]
        if abs(power) > _MAX_EXPONENT:
            raise Error(f"the exponent of {brief(value)} is out of range", field)
        size *= Fraction(10) ** power
    size = Fraction(math.ceil(size * _NANO), _NANO)
    return -size if sign == "-" else size


def to_thousandths(value: object, field: str) -> int:
    """A quantity as the 64-bit count of thousandths that an HPA computes with, rounded away from zero."""
    quantity = parse_quantity(value, field)
    size = math.ceil(abs(quantity) * 1000)
    if size > _INT64_MAX:
        raise Error(f"{brief(value)} is too large; its thousandths must fit in 64 bits (about 9.2P)", field)
    return -size if quantity < 0 else size
