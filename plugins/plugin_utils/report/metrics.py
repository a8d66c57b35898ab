# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Usage in Prometheus's text format. What is unknown has no sample."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Final, NamedTuple

from ...module_utils._core.amounts import GIB, MIB
from ...module_utils._core.findings import SEVERITIES
from ...module_utils._report.model import Owner, Report
from ...module_utils._report.text import visible

# A meter's unit -> the ending of the metric's name, and the factor to its base unit.
_UNITS: Final = {"": ("", 1), "MiB": ("_bytes", MIB), "GiB": ("_bytes", GIB), "MB/s": ("_bytes_per_second", 10**6)}
_LABEL_ESCAPES: Final = str.maketrans({"\\": "\\\\", '"': '\\"'})


class _Sample(NamedTuple):
    name: str
    help: str
    labels: dict[str, str]
    value: float | None


def usage_metrics(report: Report, source: str) -> str:
    families: dict[str, list[str]] = {}
    for sample in _samples(report):
        if sample.value is None:
            continue
        name = f"userquota_{sample.name}"
        labels = {"source": visible(source), **sample.labels}
        pairs = ",".join(f'{key}="{text.translate(_LABEL_ESCAPES)}"' for key, text in labels.items())
        lines = families.setdefault(name, [f"# HELP {name} {sample.help}", f"# TYPE {name} gauge"])
        lines.append(f"{name}{{{pairs}}} {'+Inf' if sample.value == math.inf else format(sample.value, '.16g')}")
    return "".join(f"{line}\n" for name in sorted(families) for line in families[name])


def _samples(report: Report) -> Iterator[_Sample]:
    for kind, owners in report.owners.items():
        for owner in owners:
            yield from _meters(kind, owner)
    for account in report.accounts:
        yield from _account(account)
    for node in report.owners["node"]:
        yield _Sample("node_online", "1 if the node is online.", {"node": node.name}, node.online)
        yield _Sample("node_maintenance", "1 if the node is in maintenance.", {"node": node.name}, node.maintenance)
        checked = node.capacity_check if node.meters else None
        yield _Sample("node_capacity_check", "1 if admission checks the node's capacity.", {"node": node.name}, checked)
    for severity in SEVERITIES:
        findings = [finding for finding in report.findings if finding.severity == severity]
        codes = Counter(finding.code for finding in findings if not finding.accepted)
        accepted = len(findings) - codes.total()
        yield _Sample("findings_accepted", "Accepted findings of a severity.", {"severity": severity}, accepted)
        yield _Sample("findings", "Findings of a severity.", {"severity": severity}, codes.total())
        for code, count in codes.items():
            yield _Sample("findings_by_code", "Findings with a code.", {"severity": severity, "code": code}, count)


def _account(account: Owner) -> Iterator[_Sample]:
    kind, labels = account.kind, {account.kind: account.name}
    over_quota = account.over_quota if account.known or account.over_quota else None
    yield _Sample(f"{kind}_usage_known", "1 if the usage could be read.", labels, account.known)
    yield _Sample(f"{kind}_over_quota", f"1 if the {kind} is over quota.", labels, over_quota)
    published = account.maintenance if account.known or account.maintenance else None
    yield _Sample(f"{kind}_maintenance", "1 if some of the usage is not live.", labels, published)
    if account.tier or account.policy:
        origin = {**labels, "tier": account.tier, "policy": account.policy}
        yield _Sample(f"{kind}_info", f"The tier and the policy of a {kind}.", origin, 1)
    boost = min((boost.until for boost in account.boosts if boost.active), default="")
    yield _Sample(f"{kind}_expiry_timestamp_seconds", "When the record expires.", labels, _end_of(account.expires))
    yield _Sample(f"{kind}_boost_end_timestamp_seconds", "When the next active boost ends.", labels, _end_of(boost))


def _end_of(day: str) -> float | None:
    return datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() + 24 * 3600 if day else None


def _meters(kind: str, owner: Owner) -> Iterator[_Sample]:
    for meter in owner.meters:
        ending, factor = _UNITS[meter.unit]
        labels = {kind: owner.name, "dimension": meter.dimension, "scope": meter.scope}
        used = None if meter.used is None else meter.used * factor
        yield _Sample(f"{kind}_used{ending}", f"The usage of a {kind}.", labels, used)
        yield _Sample(f"{kind}_limit{ending}", f"The limit of a {kind}; +Inf if none.", labels, meter.limit * factor)
        yield _Sample(f"{kind}_used_ratio", f"The usage of a {kind} divided by its limit.", labels, meter.ratio)
