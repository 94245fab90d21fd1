"""A finding, and the list of checks that give one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from .subject import Subject

# A check yields a reason and a fix for each place where it fires.
Problems: TypeAlias = Iterator[tuple[str, str]]
Check: TypeAlias = Callable[[Subject], Problems]


@dataclass(frozen=True)
class Finding:
    code: str
    severity: str
    reason: str
    fix: str


Severity: TypeAlias = Callable[[Subject], str]
CHECKS: dict[str, tuple[Severity, Check]] = {}


def _register(severity: Severity, code: str) -> Callable[[Check], Check]:
    return lambda check: CHECKS.setdefault(code, (severity, check))[1]


# A likely mistake in the file. Codes are never changed or reused.
warning = partial(_register, lambda _: "warning")
# A known weakness of the autoscaler that the file is for.
note = partial(_register, lambda _: "note")
# A weakness of every stock HPA, and a mistake in any other policy.
note_in_kubernetes = partial(_register, lambda subject: "note" if "kubernetes" in subject.native else "warning")
