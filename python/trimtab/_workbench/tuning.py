"""`trimtab.tune`, and what it returns."""

from __future__ import annotations

import io
import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path as FilePath
from typing import TYPE_CHECKING, Any

from .._files import write_whole
from .._policy import Policy
from . import page
from .edits import Changes, Path, show_path
from .grid import Grid, Job, Runner, combinations, read_grid
from .knobs import Axes, changed_natively, first_round, knobs, second_round
from .manifests import can_hold, changed_in_kind, is_written_back
from .options import number, spelled
from .run import PolicyLike, Run, Setup, as_policy
from .signals import wire
from .words import Table, aligned, figures_table, fleet_line, percent, span, trace_line

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Summary = dict[str, float]
Trial = tuple[Changes, Summary]

_USUAL_MAX_WAIT_MS = 10_000


def tune(
    policy: PolicyLike,
    trace: Any,
    *,
    capacity: float,
    loss: float = 0.001,
    grid: Grid | None = None,
    train: float = 0.7,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    **model: Any,
) -> Tuning:
    """Finds the cheapest settings that lose at most `loss` of the work, and checks them on demand that it has not seen.

    loss: the share of work that may be lost, by waiting longer than `max_wait` or by being shed.
    grid: what to try, as for `sweep`. By default, the rules' targets, the minimum, the down window and up limits.
    train: the share of the trace to search on. The rest is held back.

    It warns if nothing meets the budget. The other arguments are those of `sweep`.
    """
    runner, model = Runner(workers, executor, progress), {"capacity": capacity, **model}
    result = Tuning(as_policy(policy), trace, model, runner, loss=loss, grid=grid, train=train)
    if not result.met:
        warnings.warn(result._verdict(), stacklevel=2)
    return result


class Tuning:
    """The settings that `trimtab.tune` chose, and how they did."""

    def __init__(
        self,
        policy: Policy,
        trace: Any,
        model: Mapping[str, Any],
        runner: Runner,
        *,
        loss: float,
        grid: Grid | None,
        train: float,
    ) -> None:
        self._given, self._budget, self._share = policy, number(loss, "loss"), number(train, "train")
        if not 0 <= self._budget < 1:
            raise ValueError("loss: must be a share from 0 to below 1, such as 0.001 or 0.1%")
        if not 0 < self._share < 1:
            raise ValueError("train: must be a share above 0 and below 1")
        self._setup = setup = Setup.of(trace, model, [policy])
        if not setup.trace.rate[: int(len(setup.trace) * self._share)].any():
            raise ValueError("train: that part of the trace has no demand to tune on")
        if "max_wait" not in setup.options:
            setup.options["max_wait"] = _USUAL_MAX_WAIT_MS
            setup.notes.append(f"work is taken to be lost after 10s; set {spelled('max_wait')} if it is not")
        self._vary = changed_in_kind if is_written_back(policy) else changed_natively
        given = self._both_parts(policy)
        self._trials = self._search(runner, grid)
        self._policy = self._vary(policy, self._best(self._trials)[0])
        self._summary = {"given": given, "tuned": self._both_parts(self._policy)}
        self._wiring = wire(self._policy, setup.options)
        for message in self._wiring.warnings:
            warnings.warn(message, stacklevel=3)

    def _search(self, runner: Runner, grid: Grid | None) -> list[Trial]:
        job, tried = Job(self._given, self._setup, self._vary, self._share), set[str]()

        def attempt(variants: Sequence[Changes], *, strict: bool = False) -> list[Trial]:
            fresh = {key: changes for changes in variants if (key := repr(changes)) not in tried}
            tried.update(fresh)
            outcomes = runner.run(job, list(fresh.values()), strict=strict)
            return [(changes, o) for changes, o in zip(fresh.values(), outcomes, strict=True) if not isinstance(o, str)]

        if grid is not None:
            axes = read_grid(grid, self._given)
            for path in axes.keys() - self._held(axes).keys():
                raise ValueError(
                    f"grid: {show_path(path)} cannot be written into this {self._given.kind} manifest; "
                    "name the manifest's own field, such as spec.behavior.scaleUp.policies"
                )
            return attempt(combinations(axes), strict=True)
        targets, combined, singles = map(self._held, knobs(self._given, self._setup, self._share))
        trials = attempt(first_round(targets, combined), strict=True)
        return trials + attempt(second_round(self._best(trials)[0], targets | combined | singles, self._given.min))

    def _held(self, axes: Axes) -> Axes:
        free = self._vary is changed_natively
        return {path: values for path, values in axes.items() if free or can_hold(self._given, path, values)}

    def _best(self, trials: list[Trial]) -> Trial:
        """The cheapest within the budget or, if there is none, the cheapest that loses hardly more than the least."""
        least = min(summary["loss"] for _, summary in trials)
        allowed = self._budget if least <= self._budget else least * 1.05
        within = [trial for trial in trials if trial[1]["loss"] <= allowed]
        return min(within, key=lambda trial: (trial[1]["replica_seconds"], trial[1]["loss"], len(trial[0])))

    def _both_parts(self, policy: Policy) -> dict[str, Summary]:
        """One run, so that the rest begins with the fleet and the history that the first part left."""
        run = Run(self._setup, wire(policy, self._setup.options))
        run.advance(run.ticks_in(self._share))
        train = run.summary()
        run.native.reset_summary()
        run.advance(run.ticks)
        return {"train": train, "test": run.summary()}

    @property
    def policy(self) -> Policy:
        """The tuned policy. If nothing met the budget, the one that came closest."""
        return self._policy

    @property
    def met(self) -> bool:
        """Whether it kept within the budget on the part of the trace that was searched."""
        return self._summary["tuned"]["train"]["loss"] <= self._budget

    @property
    def held(self) -> bool:
        """Whether it kept within the budget on the rest."""
        return self._summary["tuned"]["test"]["loss"] <= self._budget

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        """Each field that differs, with its value before and after. `None` is a field that is not set."""
        before = self._vary(self._given, {})
        if before.kind == self._policy.kind != "native":
            found = _differences(before._origin.document, self._policy._origin.document, ())
        else:
            found = _differences(before.to_dict(), self._policy.to_dict(), ())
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

    def plot(self) -> Figure:
        """Cost against loss, on the first part of the trace."""
        from .plot import cost_against_loss

        marked = {name: parts["train"] for name, parts in self._summary.items()}
        label = " (generated)" if self._setup.trace.generated else ""
        title = f"{len(self._trials):,} settings on the first {percent(self._share)} of {self._setup.trace.name}{label}"
        return cost_against_loss([summary for _, summary in self._trials], marked, self._budget, title)

    def _document(self) -> Mapping[str, Any]:
        return self._policy._origin.document or self._policy.to_dict()

    def to_yaml(self) -> str:
        """The tuned policy, in the format that it came in."""
        from ruamel.yaml import YAML

        yaml, text = YAML(typ="safe", pure=True), io.StringIO()
        yaml.default_flow_style = yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
        yaml.indent(sequence=4, offset=2)
        # Kubernetes reads YAML 1.1, in which a label such as `on` must be quoted to stay text.
        yaml.version = (1, 1)
        yaml.dump(json.loads(json.dumps(self._document(), default=str)), text)
        return text.getvalue().removeprefix("%YAML 1.1\n---\n")

    def write(self, path: str | os.PathLike[str]) -> None:
        """Saves the tuned policy: as JSON if the name ends in `.json`, and otherwise as YAML."""
        as_json = FilePath(path).suffix.lower() == ".json"
        text = json.dumps(self._document(), indent=2, default=str) + "\n" if as_json else self.to_yaml()
        write_whole(path, text.encode())

    def to_html(self) -> str:
        """One page that needs no other file."""
        buffer = io.BytesIO()
        self.plot().savefig(buffer, format="png", dpi=150)
        parts = [self._repr_html_(), page.picture(buffer.getvalue(), "Cost against loss")]
        parts += [page.tag("h2", "The tuned policy"), page.tag("pre", self.to_yaml())]
        return page.page(f"Tuning {self._given.name or 'a policy'} on {self._setup.trace.name}", parts)

    def _verdict(self) -> str:
        train, test = (self._summary["tuned"][part] for part in ("train", "test"))
        budget, tried = percent(self._budget), f"{len(self._trials):,} settings"
        if not self.met:
            full = f" It spends {span(train['seconds_at_max'])} at its maximum of {self._policy.max}: try a higher one."
            closest = f"None of {tried} meets the loss budget of {budget}; the closest loses {percent(train['loss'])}."
            return closest + (full if train["seconds_at_max"] else "")
        outcome = "keeps within it too" if self.held else "MISSES it"
        return (
            f"The cheapest of {tried} within a loss of {budget} on the first {percent(self._share)} of the trace "
            f"{outcome} on the rest, losing {percent(test['loss'])}."
        )

    def _table(self) -> Table:
        parts = {"train": "first part", "test": "the rest"}
        rows = {f"{name}, {parts[part]}": own[part] for part in parts for name, own in self._summary.items()}
        return figures_table(rows)

    def _facts(self) -> Table:
        def shown(value: Any) -> str:
            return "unset" if value is None else value if isinstance(value, str) else json.dumps(value, default=str)

        setup, changes = self._setup, self.changes
        notes = [*setup.trace.notes, *setup.notes, *self._wiring.notes, *setup.rounding_notes(self._policy)]
        notes.append("the model does not predict latency; check a leaner setting against your own objective")
        if self._policy.kind != self._given.kind:
            notes.append(f"the result is a native policy, since this {self._given.kind} file cannot be written back")
        elif (version := (self._given._origin.document or {}).get("apiVersion")) != self._document().get("apiVersion"):
            notes.append(f"the result is {self._document()['apiVersion']}, in place of {version}")
        return [
            *(["change", f"{field}: {shown(old)} -> {shown(new)}"] for field, (old, new) in changes.items()),
            *([] if changes else [["change", "none"]]),
            ["trace", trace_line(setup.trace)],
            ["fleet", fleet_line(setup.options)],
            *(["signal", f"{metric} = {choice}"] for metric, choice in self._wiring.choices.items()),
            *(["note", note] for note in notes),
        ]

    def __repr__(self) -> str:
        return "\n\n".join([self._verdict(), aligned(self._table(), figures=True), aligned(self._facts())])

    def _repr_html_(self) -> str:
        facts = [*self._facts(), *(["note", warning] for warning in self._wiring.warnings)]
        return page.tag("p", self._verdict()) + page.figures(self._table()) + page.facts(facts)


def _differences(old: Any, new: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    if isinstance(old or {}, Mapping) and isinstance(new or {}, Mapping) and (old or new):
        for key in {**(old or {}), **(new or {})}:
            yield from _differences((old or {}).get(key), (new or {}).get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(pair[0], pair[1], (*path, index))
    elif old != new:
        yield path, old, new
