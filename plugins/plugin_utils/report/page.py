# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Usage as one HTML page. It is whole without its script, which only filters it."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Final

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...module_utils._report.model import NEAR, Report
from ...module_utils._report.text import figure, percent, visible

_HERE: Final = Path(__file__).parent
_TILES: Final = {
    "over": "over quota",
    "full": "full",
    "near": f"at {percent(NEAR)} or more",
    "unknown": "unknown",
    "ok": "with room",
    "expired": "expired",
    "locked": "locked",
}


def usage_page(report: Report, source: str) -> str:
    jinja = Environment(
        loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters.update(figure=figure, percent=percent)
    script = (_HERE / "page.js").read_text(encoding="utf-8")
    return jinja.get_template("page.html.j2").render(
        report=report,
        **{f"{kind}s": owners for kind, owners in report.owners.items()},
        source=visible(source),
        made=datetime.now(UTC),
        tiles=_TILES,
        states=Counter(account.state for account in report.accounts),
        guests=sum(len(account.guests) for account in report.accounts),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
