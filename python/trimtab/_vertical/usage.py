"""Finds each pod's CPU and memory in usage exports."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._durations import format_ms
from .._kubernetes.objects import RESOURCES
from .._kubernetes.quantities import parse_quantity
from .._traces.binning import spacing_of
from .._traces.numbers import read_numbers, suffixes
from .._traces.options import listed, option
from .._traces.samples import Samples, find_samples
from .._traces.sources import is_path, label_of, name_of, open_table
from .._traces.table import Column
from ..errors import Error, about
from .amounts import MAX_AMOUNT, PER_UNIT

_NAMES = {"cpu": r"\b(m?cpus?|(milli|nano)?cores?)\b", "memory": r"\b(mem|memory|rss|ram|working set)\b"}
_NOT_USAGE = r"\b(requests?|requested|limits?|throttl\w*|quota|capacity|allocatable)\b"
_UNITS = {
    "cpu": {"m|mcpu|m cpu|millicpu|milli ?cores?|mcores?": 1e-3, "nano ?cores?": 1e-9, "cores?|seconds total": 1.0},
    "memory": {
        "kib?|ki b(ytes)?|kibibytes": 2.0**10,
        "mib?|mi b(ytes)?|mebibytes": 2.0**20,
        "gib?|gi b(ytes)?|gibibytes": 2.0**30,
        "k ?b(ytes)?|kilo ?bytes": 1e3,
        "m ?b(ytes)?|mega ?bytes": 1e6,
        "g ?b(ytes)?|giga ?bytes": 1e9,
        "b|bytes": 1.0,
    },
}
_EXAMPLES = {"cpu": "1 for cores, 1m for millicores, 10m for percent of one core", "memory": "1 for bytes, 1Mi, 1Gi"}
_MAX_BARE_CORES = 16
_MIN_BARE_BYTES = 1e6
_POD, _CONTAINER = ("pod", "pod name"), ("container", "container name")


@dataclass
class Usage:
    series: dict[str, list[pd.Series]] = field(default_factory=lambda: {resource: [] for resource in RESOURCES})
    """For each resource and pod, millicores or bytes by time."""
    containers: set[str] = field(default_factory=set)
    timed: bool = True
    notes: list[str] = field(default_factory=list)


def read_usage(
    source: Any,
    *,
    columns: dict[str, str | Sequence[str] | None],
    units: dict[str, object],
    container: str | None,
    **table_options: Any,
) -> Usage:
    several = isinstance(source, list | tuple) and all(is_path(one) or hasattr(one, "shape") for one in source)
    sources = list(source) if several and all(np.ndim(one) or is_path(one) for one in source) else [source]
    usage, seen, calendars = Usage(), [], set()
    for one in sources:
        with about(label_of(one) if is_path(one) else "usage"):
            samples = find_samples(open_table(one), split_by=_POD + _CONTAINER, **table_options)
            _keep_container(samples, container, usage)
            seen += list(samples.series)
            for resource in RESOURCES:
                wanted = columns[resource]
                names = _guess(samples, resource, name_of(one), columns) if wanted is None else []
                if wanted is not None:
                    try:
                        names = samples.pick(wanted, resource)
                    except ValueError:
                        if len(sources) == 1:
                            raise
                usage.series[resource] += _amounts(samples, resource, names, units[resource], usage.notes)
        usage.timed &= samples.times is not None
        calendars.add(samples.calendar)
        usage.notes += samples.table.notes
    if len(calendars) > 1:
        raise Error("some sources have calendar times and others do not", "usage")
    for resource in RESOURCES:
        if columns[resource] is not None and not usage.series[resource]:
            raise Error(f"{option(resource)} {columns[resource]!r} picks no one series with values from {listed(seen)}")
    if not any(usage.series.values()):
        raise Error(f"which series are usage? Set {option('cpu')}, {option('memory')} or both, from {listed(seen)}")
    usage.notes += [f"no {resource} usage was found" for resource, series in usage.series.items() if not series]
    return usage


def _words(name: str) -> str:
    """A series' name in lower-case words, without its labels."""
    name = re.sub(r'\{.*?__name__="(\w+)".*\}|\{.*\}|\[\d+\w\]', r" \1 ", name).replace("%", " percent ")
    name = re.sub(r"([a-z])([A-Z])|([A-Z])([A-Z][a-z])", r"\1\3 \2\4", name).lower()
    # Letters among digits are no words: the m of cpu_5m, or of a pod's hash, is not a unit.
    return " ".join(re.findall(r"(?<![a-z\d])(?:[a-z]{3,}|[a-z]+(?![a-z\d]))", name))


def _labels(samples: Samples, name: str) -> dict[str, str]:
    return dict(re.findall(r'(\w+)="([^"]*)"', name)) | samples.labels.get(name, {})


def _measure(samples: Samples, name: str) -> str:
    """What a series measures: its name without its pod and container."""
    for key, value in samples.labels.get(name, {}).items():
        if key in (*_POD, *_CONTAINER, "namespace", "node", "instance"):
            name = f" {name} ".replace(f" {value} ", " ", 1).strip() or name
    return _words(name)


def _keep_container(samples: Samples, wanted: str | None, usage: Usage) -> None:
    """Pods are pooled, but containers of different names never are."""
    owners = {
        name: value
        for name in samples.series
        for key, value in _labels(samples, name).items()
        if key.replace("_", " ") in _CONTAINER and value not in ("", "POD")
    }
    found = sorted(set(owners.values()))
    if wanted is None and len(usage.containers | set(found)) > 1:
        raise Error(f"choose one of {listed(sorted(usage.containers | set(found)))} with {option('container')}")
    if wanted is not None and found and wanted not in found:
        raise Error(f"{option('container')} {wanted!r} is not among {listed(found)}")
    usage.containers |= set(found) if wanted is None else {wanted}
    if found:
        # cAdvisor also reports each whole pod and its sandbox, with no container's name.
        if unowned := [name for name in samples.series if name not in owners]:
            usage.notes.append(f"left out {len(unowned)} series that name no container")
        samples.series = {name: samples.series[name] for name, owner in owners.items() if owner == (wanted or found[0])}


def _guess(samples: Samples, resource: str, file_name: str, columns: dict[str, Any]) -> list[str]:
    measures = {name: _measure(samples, name) for name in samples.series}
    measures = {name: words for name, words in measures.items() if not re.search(_NOT_USAGE, words)}
    names = [name for name, words in measures.items() if re.search(_NAMES[resource], words)]
    if not any(re.search(pattern, words) for pattern in _NAMES.values() for words in measures.values()):
        # A query's result has labels but no name, so the file's name has to say.
        named = [one for one in RESOURCES if re.search(_NAMES[one], _words(file_name))]
        names = list(measures) if named == [resource] and not any(columns.values()) else []
    if len({measures[name] for name in names}) > 1:
        raise Error(
            f"several series could be {resource} usage: {listed(names)}; choose with {option(resource)}, "
            "where a pattern such as 'web-*' pools pods"
        )
    return names


def _parsed(samples: Samples, names: list[str]) -> dict[str, tuple[str, bool]]:
    """Turns text into numbers a column at a time, since a column may hold thousands of pods.

    Returns the unit in each series' cells, and whether they have sizes of their own, such as `250m`.
    """
    columns: dict[str, list[str]] = {}
    for name in names:
        if samples.series[name].kind != "f":
            columns.setdefault(samples.series[name].name, []).append(name)
    found: dict[str, tuple[str, bool]] = {}
    for source, pods in columns.items():
        places = [samples.table.rows.searchsorted(samples.series[name].rows) for name in pods]
        cells = samples.table.columns[source].take(np.concatenate(places))
        values, unit = read_numbers(samples.table, cells, samples.decimal)
        found |= dict.fromkeys(pods, (unit, any(size != 1 for size, _ in suffixes(cells))))
        for name, own in zip(pods, np.split(values, np.cumsum(list(map(len, places)))), strict=False):
            samples.series[name] = Column(source, own, samples.series[name].rows)
    return found


def _amounts(samples: Samples, resource: str, names: list[str], unit: object, notes: list[str]) -> list[pd.Series]:
    found, in_cells = [], defaultdict(lambda: ("", False), _parsed(samples, names))
    for name in names:
        values, stated = samples.read(name)
        cell_unit = in_cells[name][0] or stated
        values = values.dropna()
        words = _measure(samples, name)
        if resource == "cpu" and "seconds total" in words and "rate" not in words:
            if not _is_counter(values) or re.search(r"\b(increase|i?delta)\b", words):
                raise Error(f"{name!r} is named as a running counter but is not one; export its rate() instead")
            if samples.times is None:
                raise Error(f"{name!r} is a counter, which needs a column of times")
            values = (values.diff() / (values.index.to_series().diff() / 1000)).loc[lambda rate: rate >= 0]
            notes.append("CPU seconds were read as a running counter")
        if len(values):
            found.append((name, values, f"{words} {_words(cell_unit)}"))
    if not found:
        return []
    largest = max(float(values.max()) for _, values, _ in found)
    series, longest_gap_ms = [], 0
    for name, values, words in found:
        scale = _scale(resource, name, words, in_cells[name][1], unit, largest, notes)
        amounts = np.minimum(values.to_numpy() * (scale * PER_UNIT[resource]), MAX_AMOUNT)
        series.append(pd.Series(amounts.round().astype(np.int64), values.index))
        times = values.index.to_numpy(np.int64)
        if (spacing := spacing_of(times)) and (longest := int(np.diff(times).max())) > 1.5 * spacing:
            longest_gap_ms = max(longest_gap_ms, longest - spacing)
    if longest_gap_ms and samples.times is not None:
        notes.append(f"{resource} has gaps of up to {format_ms(longest_gap_ms)}, which count as no reading")
    return series


def _is_counter(values: pd.Series) -> bool:
    """A counter falls only when its container restarts."""
    steps = values.diff()
    return bool((steps < 0).sum() <= max(1, len(steps) // 5))


def _scale(resource: str, name: str, words: str, sized: bool, unit: object, largest: float, notes: list[str]) -> float:
    """What 1 stands for, in cores or bytes."""
    flag = f"{resource}_unit= (--{resource}-unit)"
    if sized:
        if unit is not None:
            raise Error(f"the cells of {name!r} have their own units, so {flag} does not apply")
        return 1.0
    if unit is not None:
        if (scale := parse_quantity(unit, f"{resource}_unit")) <= 0 or scale > MAX_AMOUNT:
            raise Error("must be above 0 and at most 1e14", f"{resource}_unit")
        return float(scale)
    if not re.search(r"\b(percent\w*|pct|util\w*|ratio)\b", words):
        for pattern, known in _UNITS[resource].items():
            if re.search(rf"\b({pattern})\b", words):
                return known
        if largest <= _MAX_BARE_CORES if resource == "cpu" else largest >= _MIN_BARE_BYTES:
            notes.append(f"{resource} was read as {'cores' if resource == 'cpu' else 'bytes'}; {flag} says otherwise")
            return 1.0
    raise Error(f"what does 1 stand for in {name!r}, which reaches {largest:g}? Set {flag}: {_EXAMPLES[resource]}")
