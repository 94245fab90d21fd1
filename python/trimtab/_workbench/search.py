"""Finds the cheapest variant of a policy that keeps a budget, and that `check` thinks no worse of."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._check.report import findings_for
from .._check.subject import Given
from .._durations import to_ms
from .._policy import Policy
from ..errors import Error
from .edits import Changes, show_path
from .grid import Grid, Job, Runner, combinations, read_grid
from .knobs import Axes, changed_natively, first_round, knobs, second_round
from .manifests import can_hold
from .run import Setup

Summary = dict[str, float]
Trial = tuple[Changes, Summary]

# Where nothing keeps the budget, settings this near to the closest count as equally close.
_AS_CLOSE = 1.05


def whole(parts: Mapping[str, Summary], key: str) -> float:
    """A total over both parts of the trace. Shares are weighted."""
    if key not in ("slow_share", "loss", "utilization"):
        return sum(part[key] for part in parts.values())
    weight = "replica_seconds" if key == "utilization" else "offered"
    return sum(part.get(key, 0) * part[weight] for part in parts.values()) / (whole(parts, weight) or 1)


@dataclass(frozen=True)
class Goal:
    # The most that each total may be.
    budgets: Mapping[str, float]
    # The share of the trace that comes first, and whether the rest must keep the budgets too.
    share: float
    both_parts: bool
    # No target is raised above this utilization.
    most_utilization: float

    def excess(self, summary: Mapping[str, float]) -> float:
        """How far past its budget the worst total is, or 0."""
        return max(0, *(summary.get(f"worst_{key}", summary[key]) - most for key, most in self.budgets.items()))


@dataclass
class Search:
    given: Policy
    setup: Setup
    vary: Callable[[Policy, Changes], Policy]
    goal: Goal
    # The other objects of the policy's file, which `check` reads.
    documents: Sequence[Mapping[str, Any]]
    trials: list[Trial] = field(default_factory=list)
    # The warnings for which a cheaper setting was passed over.
    avoided: Sequence[str] = ()

    def run(self, runner: Runner, grid: Grid | None, *, thorough: bool) -> Changes:
        job = Job(self.given, self.setup, self.vary, self.goal.share, self.goal.both_parts)
        tried = set[str]()

        def attempt(variants: Sequence[Changes], *, strict: bool = False) -> None:
            fresh = {key: changes for changes in variants if (key := repr(changes)) not in tried}
            tried.update(fresh)
            outcomes = zip(fresh.values(), runner.run(job, list(fresh.values()), strict=strict), strict=True)
            self.trials += [(changes, outcome) for changes, outcome in outcomes if isinstance(outcome, dict)]

        if grid is not None:
            axes = read_grid(grid, self.given)
            for path in axes.keys() - self._held(axes).keys():
                raise Error(
                    f"{show_path(path)} cannot be written into this {self.given.kind} manifest; "
                    "name the manifest's own field, such as spec.behavior.scaleUp.policies",
                    "grid",
                )
            attempt(combinations(axes), strict=True)
            return self._best()
        seen = 1 if self.goal.both_parts else self.goal.share
        targets, combined, singles = map(self._held, knobs(self.given, self.setup, seen, self.goal.most_utilization))
        if not thorough and ("down", "window") in combined:
            # A scan's series are averages over minutes, which hide the lulls that a short window would act on.
            present_ms = self.given._outline["down_window_ms"]
            combined["down", "window"] = [each for each in combined["down", "window"] if to_ms(each, "") > present_ms]
        first = {path: values for path, values in combined.items() if thorough or path == ("up", "limits")}
        attempt(first_round(targets, first), strict=True)
        best = self._best()
        attempt(second_round(best, targets | combined | singles, self.given.min, 40 if thorough else 10))
        return self._best()

    def _held(self, axes: Axes) -> Axes:
        free = self.vary is changed_natively
        return {path: values for path, values in axes.items() if free or can_hold(self.given, path, values)}

    def warnings(self, policy: Policy) -> list[Counter[str]]:
        """As `check` sees the policy alone, in its file, and told the fleet's start-up time."""
        told = Given(startup_ms=self.setup.options["startup"])
        views = ((), Given()), (self.documents, Given()), (self.documents, told)
        return [Counter(f.code for f in findings_for(policy, *view) if f.severity != "note") for view in views]

    def _best(self) -> Changes:
        """The cheapest within the budget or, if there is none, the cheapest that is hardly further than the closest."""
        # A manifest is compared as it would be written, which the importer has just read.
        given = self.given if self.vary is changed_natively else self.vary(self.given, {})
        before, excess, refused = self.warnings(given), self.goal.excess, set[str]()

        def is_safe(trial: Trial) -> bool:
            after = self.warnings(self.vary(self.given, trial[0]))
            new = {code for then, now in zip(before, after, strict=True) for code in now - then}
            refused.update(new)
            return not new

        def cost(trial: Trial) -> tuple[float, float, int]:
            changes, summary = trial
            return summary.get("whole_replica_seconds", summary["replica_seconds"]), summary["loss"], len(changes)

        closest = next(filter(is_safe, sorted(self.trials, key=lambda trial: (excess(trial[1]), cost(trial)))), None)
        if closest is None:
            raise Error(f"every setting tried would earn a new warning from check: {', '.join(sorted(refused))}")
        near = [trial for trial in self.trials if excess(trial[1]) <= _AS_CLOSE * excess(closest[1])]
        best = next(filter(is_safe, sorted(near, key=cost))) if excess(closest[1]) else closest
        self.avoided = sorted(refused)
        return best[0]
