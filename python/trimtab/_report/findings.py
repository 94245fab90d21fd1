"""`check`'s reports as text. Where there are several, each finding is printed once, with the policies that have it."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from .._check.finding import Finding
from .._check.report import Report
from .._durations import format_ms
from .._words import counted

_WIDTH = 100
_MAX_NAMED = {"warning": 8, "note": 2}


def as_text(reports: Sequence[Report], refused: int) -> str:
    lines = list(_one(reports[0]) if len(reports) == 1 else _several(reports))
    counts = Counter(finding.severity for report in reports for finding in report.findings)
    skipped = sum(report.is_skipped for report in reports)
    totals = f"{counted(counts['warning'], 'warning')}, {counted(counts['note'], 'note')}"
    others = "".join(f"; {count} {word}" for count, word in ((skipped, "not checked"), (refused, "refused")) if count)
    return "\n".join([*lines, "", f"Checked {counted(len(reports) - skipped, 'policy')}: {totals}{others}."])


def _title(report: Report) -> str:
    return f"{report.file}: {report.name + ' ' if report.name else ''}({report.kind or 'not read'})"


def _wrapped(text: str, indent: int) -> list[str]:
    margin = " " * indent
    return textwrap.wrap(text, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)


def _one(report: Report) -> Iterator[str]:
    yield _title(report)
    if dead_time := report.dead_time:
        window, interval, startup, warmup = map(format_ms, asdict(dead_time).values())
        yield (
            f"  dead time {format_ms(dead_time.total_ms)} = metric window {window} + interval {interval} "
            f"+ start-up {startup} + warm-up {warmup}"
        )
        yield f"  a loop that ignores it oscillates with a period of about {format_ms(dead_time.oscillation_period_ms)}"
    for finding in report.findings:
        yield f"  {finding.severity} {finding.code}"
        yield from _wrapped(finding.reason, 4) + _wrapped(f"Fix: {finding.fix}", 4)
    if not report.findings:
        yield "  no findings"


def _several(reports: Sequence[Report]) -> Iterator[str]:
    found: dict[tuple[bool, str], dict[Finding, list[str]]] = defaultdict(lambda: defaultdict(list))
    names = Counter(report.name for report in reports)
    for report in reports:
        warned = dict.fromkeys(each.code for each in report.findings if each.severity == "warning")
        verdict = ", ".join(warned) or ("no warnings" if report.findings else "no findings")
        dead_time = f", dead time {format_ms(report.dead_time.total_ms)}" if report.dead_time else ""
        yield f"{_title(report)}{dead_time}: {verdict}"
        name = report.name if report.name and names[report.name] == 1 else f"{report.file} {report.name or ''}".strip()
        for finding in report.findings:
            found[finding.severity == "note", finding.code][finding].append(name)

    for (is_note, code), variants in sorted(found.items()):
        count = len({name for each in variants.values() for name in each})
        yield from ("", f"{'note' if is_note else 'warning'} {code} ({counted(count, 'policy')})")
        shown = sorted(variants.items(), key=lambda variant: -len(variant[1]))
        # Notes of one code differ only in their figures.
        shown = shown[:1] if is_note and code != "not-modelled" else shown
        has_one_fix = len({finding.fix for finding, _ in shown}) == 1
        for finding, owners in shown:
            named = owners[: _MAX_NAMED[finding.severity]]
            more = f" and {len(owners) - len(named)} more" if named != owners else ""
            yield from _wrapped(f"{', '.join(named)}{more}: {finding.reason}", 2)
            yield from () if has_one_fix else _wrapped(f"Fix: {finding.fix}", 2)
        yield from _wrapped(f"Fix: {shown[0][0].fix}", 2) if has_one_fix else ()
        if len(shown) < len(variants):
            yield "  The others differ in their figures; --name shows one policy in full."


def as_dict(report: Report) -> dict[str, Any]:
    found = asdict(report)
    if dead_time := report.dead_time:
        found["dead_time"] |= {"total_ms": dead_time.total_ms, "oscillation_period_ms": dead_time.oscillation_period_ms}
    return found
