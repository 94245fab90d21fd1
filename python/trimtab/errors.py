"""`trimtab.Error`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

__all__ = ["Code", "Error"]

Code = Literal[
    "invalid",  # a value, or a combination of them, is not allowed
    "syntax",  # the text cannot be parsed
    "unsupported",  # a format or a feature that trimtab does not read
    "too-large",  # past one of the limits on size
    "no-policy",  # a file holds only other things
    "no-data",  # a query or a history holds too little
    "cannot-wake",  # nothing could bring the workload back from zero
    "server",  # a server did not answer, or refused
    "damaged",  # stored bytes end early, or are not what was asked for
    "too-new",  # stored bytes come from a later release
]


class Error(ValueError):
    """Input that was refused. It reads `source: line 7: field: problem`, less whatever is not known.

    Branch on `code` and `field`. The wording of `problem` may change in any release.
    """

    def __init__(
        self,
        problem: str,
        field: str | None = None,
        *,
        code: Code = "invalid",
        line: int | None = None,
        source: str | None = None,
    ) -> None:
        super().__init__(problem)
        self.problem, self.field, self.code, self.line, self.source = problem, field, code, line, source

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line else None
        return ": ".join(filter(None, (self.source, line, self.field, self.problem)))


@contextmanager
def about(source: str | None = None, *, field: str | None = None, line: int | None = None) -> Iterator[None]:
    """Says where whatever is refused inside came from."""
    try:
        yield
    except ValueError as refusal:
        error = refusal if isinstance(refusal, Error) else Error(str(refusal))
        error.source = ": ".join(filter(None, (source, error.source))) or None
        error.field, error.line = error.field or field, error.line or line
        raise error from None
