"""`trimtab.tune`, and what it returns."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from .._documents import read_bytes, read_documents, value_at
from .._files import write_whole
from .._policy import Policy
from .._yaml_text import as_yaml
from ..errors import Error
from . import page, verdict
from .edits import show_path
from .grid import Grid, Runner
from .knobs import changed_natively
from .manifests import changed_in_kind, is_written_back
from .offers import Offer, best_offer, in_shadow
from .options import number, spelled
from .result import Simulation
from .run import PolicyLike, Setup, as_policy, parts
from .search import Goal, Search, Summary
from .signals import wire
from .words import Table, aligned, figures_table, fleet_line, percent, trace_line
from .writing import as_json, differences, edited_text, is_json, merge_patch

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_USUAL_MAX_WAIT_MS = 10_000
_USUAL_LOSS = 0.001
# Above this, the wait for a single server is more than three times its service.
_SAFE_UTILIZATION = 0.75


def tune(
    policy: PolicyLike,
    trace: Any,
    *,
    capacity: float | None = None,
    loss: float | None = None,
    slow: float | str | None = None,
    max_utilization: float | None = None,
    grid: Grid | None = None,
    train: float = 0.7,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    **model: Any,
) -> Tuning:
    """Finds the cheapest settings that keep a budget of slow or lost requests.

    loss: the share of work that may be lost, by waiting longer than `max_wait` or being shed. Without `slow`, 0.001.
    slow: the share that may be slow. It needs a `service` with latency data, or a `threshold`.
    max_utilization: the highest utilization that a target is raised to. By default, 0.75 unless latency is known.
    grid: what to try, as for `sweep`. By default, the rules' targets, the minimum, the down window and up limits.
    train: the share of the trace to search on. With `slow` or a `service`, the rest must keep the budget too.

    It warns if nothing meets the budget. The other arguments are those of `sweep`.
    """
    runner, model = Runner(workers, executor, progress), {"capacity": capacity, **model}
    goal: dict[str, Any] = {"loss": loss, "slow": slow, "max_utilization": max_utilization, "train": train}
    given = as_policy(policy)
    result = Tuning(given, trace, model, runner, grid=grid, documents=documents_beside(policy, given), **goal)
    if not result.met:
        warnings.warn(verdict.headline(result._outcome), stacklevel=2)
    return result


def documents_beside(source: object, policy: Policy) -> Sequence[Mapping[str, Any]]:
    """Those of an imported policy's file, if it can be read again."""
    is_file = isinstance(source, str | os.PathLike) and os.path.isfile(source)
    return read_documents(source) if is_file and policy.kind != "native" else ()  # type: ignore[arg-type]


def _goal(setup: Setup, loss: object, slow: object, max_utilization: object, train: object) -> Goal:
    given = {"slow": slow, "loss": _USUAL_LOSS if loss is None and slow is None else loss}
    budgets = {name: number(share, name) for name, share in given.items() if share is not None}
    for name, share in budgets.items():
        if not 0 <= share < 1:
            raise Error("must be a share from 0 to below 1, such as 0.001 or 0.1%", name)
    if not 0 < (share := number(train, "train")) < 1:
        raise Error("must be a share above 0 and below 1", "train")
    if slow is not None and not setup.judges_latency:
        raise Error(
            "there is no latency data; calibrate a service from a history with the column slow and its "
            f"--threshold, or set {spelled('threshold')} with {spelled('slots')}",
            "slow",
        )
    most = _SAFE_UTILIZATION * min(setup.options.get("full_utilization", 1), 1)
    if slow is not None:
        # A fit says little of loads that its history never reached.
        most = max(most, setup.service.highest_utilization or 0) if setup.service else float("inf")
    if max_utilization is not None and not 0 < (most := number(max_utilization, "max_utilization")) <= 10:
        raise Error("must be a share such as 0.85 or 85%", "max_utilization")
    budgets = {name.replace("slow", "slow_share"): share for name, share in budgets.items()}
    return Goal(budgets, share, slow is not None or setup.service is not None, most)


class Tuning:
    """The settings that `trimtab.tune` chose, and how they did."""

    _offer: Offer | None = None
    _avoided: Sequence[str] = ()

    def __init__(
        self,
        policy: Policy,
        trace: Any,
        model: Mapping[str, Any],
        runner: Runner,
        *,
        loss: object = None,
        slow: object = None,
        max_utilization: object = None,
        train: object = 0.7,
        grid: Grid | None = None,
        documents: Sequence[Mapping[str, Any]] = (),
        thorough: bool = True,
    ) -> None:
        self._given = policy
        self._setup = setup = Setup.of(trace, model, [policy])
        self._goal = goal = _goal(setup, loss, slow, max_utilization, train)
        if not setup.trace.rate[: int(len(setup.trace) * goal.share)].any():
            raise Error("that part of the trace has no demand to tune on", "train")
        wire(policy, setup.options).require_readings()
        cautious = Setup.of(setup.trace, model, [policy], cautious=True) if setup.service else setup
        if "max_wait" not in setup.options:
            wait_ms = max(_USUAL_MAX_WAIT_MS, setup.options.get("threshold", 0))
            setup.options["max_wait"] = cautious.options["max_wait"] = wait_ms
            setup.notes.append(f"work is taken to be lost after {wait_ms / 1000:g}s; set {spelled('max_wait')} if not")
        self._vary = changed_in_kind if is_written_back(policy) else changed_natively
        search = Search(policy, cautious, self._vary, goal, documents)
        self._policy = self._vary(policy, search.run(runner, grid, thorough=thorough))
        self._trials, self._avoided = search.trials, sorted(search.avoided)
        self._wiring = wire(self._policy, setup.options)

        def summaries(fleet: Setup) -> dict[str, dict[str, Summary]]:
            policies = {"given": policy, "tuned": self._policy}
            return {name: parts(fleet, wire(each, fleet.options), goal.share) for name, each in policies.items()}

        self._summary = summaries(setup)
        self._judged = self._summary if cautious is setup else summaries(cautious)
        self._offer = best_offer(policy, self._judged["tuned"], cautious, setup, goal)
        for message in self._wiring.warnings + self._wiring.doubts():
            warnings.warn(message, stacklevel=3)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_goal" not in state:  # as 0.1.0 pickled it
            self._goal, self._judged = Goal({"loss": state["_budget"]}, state["_share"], False, 1), self._summary

    @property
    def policy(self) -> Policy:
        """The tuned policy. If nothing met the budget, the one that came closest."""
        return self._policy

    @property
    def met(self) -> bool:
        """Whether it kept within the budget on all of the trace that was searched."""
        return not self._goal.excess(self._judged["tuned"]["train"]) and (self.held or not self._goal.both_parts)

    @property
    def held(self) -> bool:
        """Whether it kept within the budget on the rest."""
        return not self._goal.excess(self._judged["tuned"]["test"])

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        """Each field that differs, with its value before and after. `None` is a field that is not set."""
        before = self._vary(self._given, {})
        if before.kind == self._policy.kind != "native":
            found = differences(before._origin.document, self._policy._origin.document)
        else:
            found = differences(before.to_dict(), self._policy.to_dict())
        return {show_path(path): (old, new) for path, old, new in found}

    @property
    def summary(self) -> dict[str, dict[str, Summary]]:
        """The totals of the `given` and the `tuned` policy, each on the `train` and the `test` part."""
        return {name: {part: dict(own) for part, own in parts.items()} for name, parts in self._summary.items()}

    def to_pandas(self) -> pd.DataFrame:
        """A row for each setting that was tried, with its totals on the first part."""
        import pandas as pd

        fields = pd.DataFrame([{show_path(path): value for path, value in own.items()} for own, _ in self._trials])
        return pd.concat([fields, pd.DataFrame([summary for _, summary in self._trials])], axis=1)

    @property
    def alternative(self) -> Policy | None:
        """An `slo` or `auto` policy, if one did better than the tuned one."""
        return self._offer.policy if self._offer else None

    def alternative_yaml(self) -> str | None:
        """That policy, as an Autoscaler in shadow mode if the given one names a Kubernetes workload."""
        service = self._setup.service
        return in_shadow(self._offer, self._given, service.metrics if service else {}) if self._offer else None

    def plot(self) -> Figure:
        """Each setting's cost against its slow or lost requests, and against its utilization."""
        from .plot import cost_against_harm

        marked = {name: own["train"] for name, own in self._judged.items()}
        (key, budget), *_ = self._goal.budgets.items()
        fleet = ", at the unfavourable end of the fit" if self._judged is not self._summary else ""
        label = " (generated)" if self._setup.trace.generated else ""
        title = f"{len(self._trials):,} settings on the first {percent(self._goal.share)} of the trace{label}{fleet}"
        return cost_against_harm([summary for _, summary in self._trials], marked, key, budget, title)

    def _document(self) -> Mapping[str, Any]:
        return self._policy._origin.document or self._policy.to_dict()

    def to_yaml(self) -> str:
        """The tuned policy, in the format that it came in."""
        return as_yaml(self._document())

    def write(self, path: str | os.PathLike[str]) -> None:
        """Saves the tuned policy: as JSON if the name ends in `.json`, and otherwise as YAML."""
        write_whole(path, (as_json(self._document()) if is_json(path) else self.to_yaml()).encode())

    def _before(self) -> Mapping[str, Any]:
        """The given document, in the form that the tuned one has."""
        if self._policy.kind != self._given.kind or self._given._origin.document is None:
            raise Error(f"this {self._given.kind} policy cannot be changed where it is; write a new file instead")
        return self._vary(self._given, {})._origin.document or {}

    def to_patch(self) -> str:
        """The changes alone, for `kubectl patch --type merge --patch-file` or a Kustomize overlay."""
        after = self._document()
        patch = merge_patch(self._before(), after)
        names = {key: name for key in ("name", "namespace") if (name := value_at(after, ("metadata", key)))}
        identity = {key: after[key] for key in ("apiVersion", "kind") if key in after}
        return as_yaml(identity | patch | ({"metadata": names | patch.get("metadata", {})} if names else {}))

    def edit(self, path: str | os.PathLike[str]) -> None:
        """Makes the changes in the policy's own file, and leaves its comments and other documents as they are."""
        self._before()
        if self.changes:
            old = self._given._origin.document or {}
            write_whole(path, edited_text(read_bytes(path), os.fspath(path), old, self._document()))

    def to_html(self) -> str:
        """One page that needs no other file."""
        from .plot import side_by_side, zoomed_together

        policies = {"present": self._given, "tuned": self._policy}
        runs = {name: Simulation(policy, self._setup, name) for name, policy in policies.items()}
        over_time = side_by_side(runs, 0, self._setup.trace.duration_ms)
        blocks = [
            self._answer_html(),
            page.figure(over_time, "The present and the tuned policy over time"),
            zoomed_together(runs),
            page.tag("h2", "What was tried"),
            page.figure(self.plot(), "Cost against slow or lost requests"),
            page.figures(self._table()) + page.facts(self._facts()),
            page.tag("h2", "The tuned policy") + page.tag("pre", self.to_yaml()),
        ]
        if alternative := self.alternative_yaml():
            blocks.append(page.tag("h2", "The alternative") + page.tag("pre", alternative))
        return page.page(f"What to change in {self._given.name or 'the policy'}", blocks)

    @property
    def _outcome(self) -> verdict.Outcome:
        unfed = [use.name for use, feed in self._wiring.uses.items() if feed.signal == "none"]
        found = self._goal, len(self._trials), self.met, self.held, self._policy.max, self.changes
        return verdict.Outcome(
            *found, self._summary, self._judged, unfed, self._wiring.doubts(), self._setup.service, self._offer
        )

    def _table(self) -> Table:
        first = percent(self._goal.share)
        spans = {"train": f"first {first}", "test": f"last {percent(1 - self._goal.share)}"}
        policies = {"present": self._summary["given"], "tuned": self._summary["tuned"]}
        policies |= {self._offer.rule: self._offer.summary} if self._offer else {}
        return figures_table({f"{name}, {spans[part]}": own[part] for part in spans for name, own in policies.items()})

    def _facts(self) -> Table:
        setup, most = self._setup, self._goal.most_utilization
        notes = [*setup.trace.notes, *setup.notes, *self._wiring.notes, *setup.rounding_notes(self._policy)]
        if most < 1:
            notes.append(
                f"no target is raised above a utilization of {most:.0%}, unless a grid or --max-utilization asks"
            )
        if self._avoided:
            notes.append(f"some settings were passed over, since check would warn of {', '.join(self._avoided)}")
        if self._policy.kind != self._given.kind:
            notes.append(f"the result is a native policy, since this {self._given.kind} file cannot be written back")
        elif (version := (self._given._origin.document or {}).get("apiVersion")) != self._document().get("apiVersion"):
            notes.append(f"the result is {self._document()['apiVersion']}, in place of {version}")
        return [
            ["trace", trace_line(setup.trace)],
            ["fleet", fleet_line(setup.options)],
            *(["signal", f"{metric} = {choice}"] for metric, choice in self._wiring.choices.items()),
            *(["note", note] for note in notes),
        ]

    def __repr__(self) -> str:
        tables = aligned(verdict.answer(self._outcome)), aligned(self._table(), figures=True), aligned(self._facts())
        return "\n\n".join([verdict.headline(self._outcome), *tables])

    def _answer_html(self) -> str:
        rows = [*verdict.answer(self._outcome), *(["warning", warning] for warning in self._wiring.warnings)]
        return page.answer(verdict.headline(self._outcome), rows)

    def _repr_html_(self) -> str:
        return self._answer_html() + page.figures(self._table()) + page.facts(self._facts())
