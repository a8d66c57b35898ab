# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The gateway's metrics, besides those of `proxy/`. Anyone can read them, so none names a user or a guest."""

from __future__ import annotations

from .proxy.metrics import counter, gauge

INFO = gauge("info", "Always 1, with the mode as a label.", ["mode"])
REQUESTS = counter("requests", "Requests, by the class of their route.", ["route"])
DECISIONS = counter("decisions", "Writes that were judged, by verdict. In observe mode all are passed on.", ["verdict"])
DECISION_SECONDS = counter("decision_seconds", "Time spent on judging writes.")
TASKS = gauge("tasks", "Tasks of Proxmox's whose end will release a hold.")
