"""`trimtab.load` and `load_all`."""

from .._documents import Source, parse_documents, read_bytes
from .._importers import find_candidates
from ..errors import about
from .policy import Policy, announce
from .translating import Settings, check_settings, pick, translate

STORED_MAGIC = b"TRIM"


def load(path: Source, *, name: str | None = None, settings: Settings = None) -> Policy:
    """Reads a native policy, an exported one, or another autoscaler's configuration.

    `name` picks one of several, by `name` or `namespace/name`. `settings` gives what an imported file leaves to
    its cluster or account, such as `{"kubernetes": "1.34"}`.
    """
    (policy,) = _read(path, settings, name, only_one=True)
    return policy


def load_all(path: Source, *, settings: Settings = None) -> list[Policy]:
    """Every policy in a file, in order."""
    return _read(path, settings, None, only_one=False)


def _read(path: Source, settings: Settings, name: str | None, *, only_one: bool) -> list[Policy]:
    with about(str(path)):
        content, policies = read_bytes(path), []
        if content.startswith(STORED_MAGIC):
            check_settings(settings, [])
            return [Policy.from_bytes(content)]
        found = find_candidates(parse_documents(content, path))
        candidates = [pick(found, name)] if only_one else found
        check_settings(settings, candidates)
        for candidate in candidates:
            with about(candidate.full_name if len(candidates) > 1 else None):
                policies.append(Policy._open(*translate(candidate, settings, content)))
    announce([message for policy in policies for message in policy.warnings], 3)
    return policies
