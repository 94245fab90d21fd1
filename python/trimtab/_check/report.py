"""Checks a set of files together, since a policy's workload or VPA may be in another file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._documents import Document, template_error
from .._kubernetes.objects import VPA, Cluster, Object
from .._policy import Policy
from .._policy.translating import Origin, translate
from .._vertical.manifest import translate_vpa
from .._vertical.policy import VerticalPolicy
from ..errors import Error
from . import aws, metrics, peers, timing, windows  # noqa: F401 - importing them registers their checks
from .cluster import vpa_one_replica
from .finding import CHECKS, Finding
from .inputs import File, read_all
from .subject import DeadTime, Given, Subject

CODES = sorted({*CHECKS, "not-modelled", "not-checked", "peer-rejects", "unusable", "vpa-one-replica"})


@dataclass
class Report:
    file: str
    name: str | None = None
    kind: str | None = None
    dead_time: DeadTime | None = None
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_skipped(self) -> bool:
        return self.dead_time is None and [finding.code for finding in self.findings] == ["not-checked"]

    @property
    def is_refused(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def refuse(self, error: ValueError) -> "Report":
        if isinstance(error, Error) and error.code == "cannot-wake":
            self.findings.append(Finding("zero-cannot-wake", "error", str(error), metrics.WAKE_FIX))
        else:
            self.findings.append(Finding("unusable", "error", str(error), "Correct the file."))
        return self

    def skip(self, reason: str) -> "Report":
        fix = "Check it another way, or --ignore not-checked."
        self.findings.append(Finding("not-checked", "warning", reason, fix))
        return self


def check_files(paths: Sequence[str], given: Given, name: str | None, settings: Mapping[str, Any]) -> list[Report]:
    """A report for each autoscaler, and one for each file that cannot be read."""
    files = read_all(paths)
    cluster = Cluster(document for file in files for document in file.documents)
    candidates = [candidate for file in files for candidate in file.candidates]
    for key in settings if candidates else ():
        if not any(key in candidate.settings for candidate in candidates):
            raise Error(f"--setting {key}: none of these policies takes it")

    reports = [report for file in files for report in _reports(file, cluster, given, name, settings)]
    if not reports and candidates:
        raise Error(f"no policy is named {name!r}", "--name")
    if all(report.is_skipped for report in reports):
        # A run that checks nothing must not pass.
        refused = [Report(file.path).refuse(file.error) for file in files if file.error and file.is_named]
        return reports + (refused or [Report(", ".join(paths)).refuse(Error("found no policy that can be read"))])
    return reports


def _reports(
    file: File, cluster: Cluster, given: Given, name: str | None, settings: Mapping[str, Any]
) -> Iterator[Report]:
    if file.error and file.is_faulty:
        # A chart's templates and Terraform are not faulty for lying in a folder.
        is_source = not file.is_named and (template_error(file.content) or file.path.endswith(".tf"))
        yield Report(file.path).skip(str(file.error)) if is_source else Report(file.path).refuse(file.error)
    for candidate in [None] if file.is_stored else file.candidates:
        if candidate and name not in (None, candidate.name, candidate.full_name):
            continue
        report = Report(file.path, *((candidate.full_name, candidate.kind) if candidate else (None, "native")))
        try:
            stored, origin = translate(candidate, settings, file.content) if candidate else (file.content, Origin())
            subject = Subject(Policy._open(stored, origin), cluster, given)
            report.findings, report.dead_time = _findings(subject), subject.dead_time
        except ValueError as error:
            report.refuse(error)
        yield report
    if name is None:
        yield from (_vertical(file, each, cluster) for each in map(Object, file.documents) if each.kind == VPA)
        top = set(map(id, file.documents))
        for each in file.unread_autoscalers():
            why = f"trimtab does not read a {each['kind']}" + ("" if id(each) in top else " inside another object")
            yield Report(file.path, Object(each).name, each["kind"]).skip(f"{why}.")


def findings_for(policy: Policy, documents: Sequence[Document], given: Given) -> list[Finding]:
    """Of a policy that is already loaded, among the other objects of its file."""
    return _findings(Subject(policy, Cluster(documents), given))


def _findings(subject: Subject) -> list[Finding]:
    found = [
        Finding(code, severity(subject), *each) for code, (severity, check) in CHECKS.items() for each in check(subject)
    ]
    return _in_order(found + peers.from_warnings(subject.policy._origin.coded_warnings()))


def _in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.severity != "warning", finding.code))


def _vertical(file: File, vpa: Object, cluster: Cluster) -> Report:
    report = Report(file.path, vpa.name, "vpa")
    try:
        found = peers.from_warnings(translate_vpa(vpa, Cluster([]), VerticalPolicy()))
        found += [Finding("vpa-one-replica", "warning", *each) for each in vpa_one_replica(vpa, cluster)]
        report.findings = _in_order(found)
    except ValueError as error:
        report.refuse(error)
    return report
