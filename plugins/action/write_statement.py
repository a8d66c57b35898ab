# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Sums the history of reports, which is a file on the controller."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import QuotaError
from ..module_utils._module.report_options import STATEMENT_OPTIONS
from ..plugin_utils.report import files, history, statement


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _validation, options = self.validate_argument_spec(STATEMENT_OPTIONS)
        try:
            days = statement.day_of(options["from"]), statement.day_of(options["to"])
            period = history.read_period(Path(options["history"]).resolve(), *days)
            path = files.path_in(options["dir"], f"statement-{period.first}-to-{period.last}", "csv")
            if not self._task.check_mode:
                files.replace(path, statement.statement_csv(period), options["mode"])
        except QuotaError as error:
            raise AnsibleActionFail(str(error)) from None
        except OSError as error:
            raise AnsibleActionFail(f"Cannot write the statement: {error}") from None
        return {
            "changed": False,
            "table": statement.statement_table(period, options["rows"]),
            "file": None if self._task.check_mode else str(path),
            "covered": {source: seconds / period.seconds for source, seconds in period.covered.items()},
        }
