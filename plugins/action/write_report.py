# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Draws every output of a report from one reading of the result, which on a large cluster is most of the work."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Final

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import QuotaError
from ..module_utils._module.report_options import REPORT_OPTIONS
from ..module_utils._report.document import read_report
from ..module_utils._report.model import Report
from ..module_utils._report.text import visible
from ..plugin_utils.report import files, history, table
from ..plugin_utils.report.changes import append_changes
from ..plugin_utils.report.metrics import usage_metrics
from ..plugin_utils.report.page import usage_page
from ..plugin_utils.report.spreadsheet import usage_csv

# Output -> the ending of each of its files -> its text, from the report and its name.
_DOCUMENTS: Final[dict[str, dict[str, Callable[[Report, str], str]]]] = {
    "page": {"html": usage_page},
    "csv": {
        "meters.csv": lambda report, _name: usage_csv(report, "meters"),
        "guests.csv": lambda report, _name: usage_csv(report, "guests"),
    },
    "accounts": {"accounts.csv": lambda report, _name: usage_csv(report, "accounts")},
}


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        gc.disable()  # this worker ends with the task, and each collection would walk the whole result
        _validation, options = self.validate_argument_spec(REPORT_OPTIONS)
        try:
            report = read_report((task_vars or {}).get(options["variable"]))
        except QuotaError:
            raise AnsibleActionFail(
                "`variable` must be the bare name under which a quota_info task that succeeded was registered."
            ) from None
        alone = options["details"] and len(report.accounts) <= 1 and (report.accounts or report.findings)
        shown = table.account_details(report) if alone else table.usage_table(report, options["rows"])
        if options["details"] and len(report.accounts) > 1:
            shown += f"\n\n{table.totals_line(report)}"
        result = {
            "changed": False,  # a change would count against a host that was only read
            "table": shown,
            "findings": table.finding_lines(report.findings, options["severity"]),
        }
        if self._task.check_mode:
            return {**result, "files": {}, "changes": []}
        try:
            result |= {"files": _write(report, options), "changes": _changes(report, options)}
            return {**result, "warnings": _sample(report, options)} if options["history"] else result
        except QuotaError as error:
            raise AnsibleActionFail(str(error)) from None
        except OSError as error:
            raise AnsibleActionFail(f"Cannot write the report: {error}") from None


def _write(report: Report, options: Mapping[str, Any]) -> dict[str, str]:
    name, written = options["name"], {}
    for output in options["outputs"]:
        for ending, draw in _DOCUMENTS.get(output, {}).items():
            written[ending] = files.path_in(options["dir"], name, ending)
            files.replace(written[ending], draw(report, name), options["mode"])
    if "metrics" in options["outputs"]:
        written["prom"] = files.path_in(options["metrics_dir"] or options["dir"], name, "prom")
        files.replace(written["prom"], usage_metrics(report, name), options["metrics_mode"] or options["mode"])
    return {ending: str(path) for ending, path in written.items()}


def _sample(report: Report, options: Mapping[str, Any]) -> list[str]:
    """Append to the history, and return the warnings."""
    path, minutes = Path(options["history"]).resolve(), options["history_gap"]
    gap = history.append(path, visible(options["name"]), int(time.time()), history.sample_of(report), 60 * minutes)
    warning = (
        f"The last sample in {path} is {gap // 60} minutes old, so statements will not count the time since. Report at "
        f"least every {minutes} minutes, or raise quota_report_history_gap"
    )
    return [warning] if gap else []


def _changes(report: Report, options: Mapping[str, Any]) -> list[str]:
    outbox = options["changes_file"]
    return append_changes(report, options["severity"], options["name"], Path(outbox).resolve()) if outbox else []
