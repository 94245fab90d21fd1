"""`trimtab.Policy`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from reprlib import repr as brief
from typing import TYPE_CHECKING, Any

from .. import _native
from .._documents import Document, flatten
from .._importers import find_candidates
from .._kubernetes.objects import Object
from ..errors import Error
from .keys import to_document
from .translating import Origin, check_settings, pick, translate

if TYPE_CHECKING:
    from typing_extensions import Buffer


class PolicyWarning(UserWarning):
    """Something in an imported file affects scaling and is not modelled."""


def announce(messages: Iterable[str], stacklevel: int) -> None:
    for message in messages:
        warnings.warn(message, PolicyWarning, stacklevel=stacklevel + 1)


class Policy:
    """A checked policy. It never changes; get one from `trimtab.load`, `from_dict` or `from_bytes`."""

    __slots__ = ("_metrics", "_origin", "_outline", "_stored")
    _stored: bytes
    _origin: Origin
    _metrics: list[str]
    # The main settings, with the core's defaults filled in.
    _outline: dict[str, float]

    def __init__(self) -> None:
        raise TypeError("use trimtab.load(path), Policy.from_dict(document) or Policy.from_bytes(data)")

    @classmethod
    def _open(cls, stored: bytes, origin: Origin) -> Policy:
        policy = object.__new__(cls)
        policy._metrics, policy._outline = _native.policy_outline(stored)
        policy._stored, policy._origin = stored, origin
        return policy

    @staticmethod
    def from_dict(document: Document, *, name: str | None = None, settings: Mapping[str, Any] | None = None) -> Policy:
        """A native policy or another autoscaler's manifest, already parsed. The options are those of `load`."""
        if not isinstance(document, Mapping):
            raise Error(f"expected keys and values, got {brief(document)}", "document")
        candidate = pick(find_candidates(list(flatten([document]))), name)
        check_settings(settings, [candidate])
        policy = Policy._open(*translate(candidate, settings))
        announce(policy.warnings, 2)
        return policy

    @classmethod
    def from_bytes(cls, data: Buffer) -> Policy:
        """A policy that `to_bytes` or `trimtab export` stored."""
        return cls._open(memoryview(data).tobytes(), Origin())

    def to_bytes(self) -> bytes:
        """The stored form, which C hosts, firmware and every later release can open."""
        return self._stored

    def to_dict(self) -> dict[str, Any]:
        """The policy as a native document. For an import, that shows what it was translated into."""
        return to_document(_native.policy_settings(self._stored))

    @property
    def name(self) -> str | None:
        """The policy's `name`, or the imported object's."""
        return self.to_dict().get("name") or Object(self._origin.document or {}).name

    @property
    def kind(self) -> str:
        """`"native"`, or the autoscaler that it was imported from, such as `"hpa"`."""
        return self._origin.kind

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics, in the order in which a list gives their readings."""
        return tuple(self._metrics)

    @property
    def min(self) -> int:
        """The fewest replicas while there is work."""
        return int(self._outline["min"])

    @property
    def max(self) -> int:
        """The most replicas."""
        return int(self._outline["max"])

    @property
    def interval_ms(self) -> int:
        """How often the policy expects a step."""
        return int(self._outline["interval_ms"])

    @property
    def startup_ms(self) -> int:
        """The time from requesting a replica until it serves."""
        return int(self._outline["startup_ms"])

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the imported file holds that affects scaling and is not modelled."""
        return self._origin.warnings

    @property
    def _reaches_zero(self) -> bool:
        return bool(self.to_dict().get("idle", {}).get("replicas", self.min) == 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Policy) and self._stored == other._stored

    def __hash__(self) -> int:
        return hash(self._stored)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._stored, vars(self._origin))

    def __repr__(self) -> str:
        rules = ", ".join(kind for rule in self.to_dict()["rules"] for kind in rule)
        name = f" {self.name!r}" if self.name else ""
        return f"<Policy{name} ({self.kind}): {self.min} to {self.max} replicas; rules: {rules}>"


def _unpickle(stored: bytes, origin: dict[str, Any]) -> Policy:
    """Pickles name this function, so it keeps its name and its place."""
    return Policy._open(stored, Origin(**origin))
