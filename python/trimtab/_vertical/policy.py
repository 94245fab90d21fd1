"""`trimtab.VerticalPolicy`."""

from collections.abc import Mapping, Sequence
from reprlib import repr as brief

from .._durations import to_ms
from .._native import VerticalConfig
from ..errors import Error
from .amounts import Pair
from .results import Sizing, Update
from .settings import UPDATE_MODES, Settings, to_numbers

ANY_CONTAINER = "*"


class VerticalPolicy:
    """How to size a workload's containers. It has the Vertical Pod Autoscaler's defaults, changed by `settings`."""

    # From `load_workload`: `NAMESPACE/KIND/NAME`, and the utilization targets of the workload's autoscalers.
    _workload: str | None = None
    _targets: Sequence[tuple[str, str, float, str | None]] = ()

    def __init__(self, *, settings: Settings | None = None) -> None:
        self._name: str | None = None
        self._warnings: tuple[str, ...] = ()
        self._shared = to_numbers(settings)
        self._own: Mapping[str, Mapping[str, float]] = {}
        # The requests and limits of each container, if the workload came with the manifest.
        self._current: Mapping[str, tuple[Pair, Pair]] = {}
        self._config(None)

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the manifest holds that is not modelled."""
        return self._warnings

    @property
    def update_mode(self) -> str:
        return UPDATE_MODES[int(self._shared.get("update_mode", 0))]

    @property
    def containers(self) -> list[str]:
        """The workload's containers or, if it was not in the file, those that the manifest names."""
        return list(self._current) or [name for name in self._own if name != ANY_CONTAINER]

    def update(
        self,
        containers: Sizing | Sequence[Sizing],
        *,
        age: object,
        replicas: int,
        running: int | None = None,
        pending: int = 0,
        evicted: int = 0,
        is_pending: bool = False,
        resize: str = "none",
        resize_age: object = 0,
    ) -> Update:
        """Judges one pod from the sizing of each of its containers.

        `replicas` is the workload's configured count, and `running` (default: the same) includes the pods `evicted`
        in this round. `resize` says how the pod's last in-place resize stands, and `resize_age` for how long.
        """
        sizings = containers if isinstance(containers, Sequence) else [containers]
        if not all(isinstance(sizing, Sizing) for sizing in sizings):
            raise Error(f"expected results of Recommender.recommend, got {brief(containers)}", "containers")
        action, cause, grows, difference, evictable = VerticalConfig(list(self._shared.items())).update(
            [sizing._core for sizing in sizings],
            to_ms(age, "age"),
            bool(is_pending),
            str(resize),
            to_ms(resize_age, "resize_age"),
            [replicas, replicas if running is None else running, pending, evicted],
        )
        return Update(action=action, cause=cause, grows=grows, difference=difference, evictable=evictable)

    def _choose(self, container: str | None) -> str | None:
        names = self.containers
        if container is None and len(names) + (ANY_CONTAINER in self._own and not self._current) > 1:
            others = "" if self._current or ANY_CONTAINER not in self._own else ", or any other for the '*' policy"
            raise Error(f"choose one of {', '.join(names)}{others}, with container= (--container)", "container")
        if container is not None and self._current and container not in names:
            raise Error(f"the workload has no {container!r}, only {', '.join(names)}", "container")
        return names[0] if container is None and names else container

    def _numbers(self, container: str | None) -> dict[str, float]:
        # A container's own policy replaces the wildcard's, rather than adding to it.
        own = self._own.get(container or ANY_CONTAINER, self._own.get(ANY_CONTAINER, {}))
        return {**self._shared, **own}

    def _config(self, container: str | None) -> VerticalConfig:
        return VerticalConfig(list(self._numbers(container).items()))

    def __repr__(self) -> str:
        return f"<VerticalPolicy {self.name or '(unnamed)'}: {self.update_mode}>"


def or_default(policy: VerticalPolicy | None) -> VerticalPolicy:
    if policy is not None and not isinstance(policy, VerticalPolicy):
        raise Error(f"expected a VerticalPolicy, such as load_vertical gives, got {brief(policy)}", "policy")
    return policy or VerticalPolicy()
