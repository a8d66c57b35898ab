# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who is yet to be told what. A notice counts as given only once each of its people has it, so none is lost."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._core.errors import QuotaError
from ..._policy.keys import CONTACT
from ..._policy.model import Record
from ..access.directory import directory_of
from ..api.cluster import Cluster
from .notices import Notice

_LONGEST_SUBJECT = 150


class Outbox:
    def __init__(self, cluster: Cluster, records: Mapping[str, Record], sent: set[str]) -> None:
        """`sent` is the ledger's. It has a receipt for each notice and person."""
        self._cluster, self._records, self._sent = cluster, records, sent
        self.letters: dict[str, list[tuple[Notice, str]]] = {}  # by address, each notice with its text
        self.warnings: list[str] = []

    def add(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            waiting = [address for address, receipt in self.receipts(notice).items() if receipt not in self._sent]
            try:
                text = notice.text() if waiting else None
            except QuotaError as error:
                self.warnings.append(f"{notice.account}: not known whether to send `{notice.subject}`: {error}")
                continue
            if text:
                for address in waiting:
                    self.letters.setdefault(address, []).append((notice, text))

    def receipts(self, notice: Notice) -> dict[str, str]:
        """Give a notice's receipt for each address. A person who has none is told by the page alone."""
        emails = directory_of(self._cluster).snapshot.emails
        addresses = (emails[user] for user in self._people(notice.account) if user in emails)
        return {address: notice.receipt(address) for address in addresses}

    def without_address(self, account: str) -> list[str]:
        return [user for user in self._people(account) if user not in directory_of(self._cluster).snapshot.emails]

    def close_if_given(self, notice: Notice) -> bool:
        """Whether all its people have a notice. Its receipts are then dropped, and the caller must record that."""
        receipts = set(self.receipts(notice).values())
        if given := receipts <= self._sent:
            self._sent -= receipts
        return given

    def mark_sent(self, address: str) -> None:
        self._sent.update(notice.receipt(address) for notice, _text in self.letters[address])

    def compose(self, address: str) -> tuple[str, str]:
        """The subject and the body of one person's mail."""
        notices = self.letters[address]
        more = f", and {len(notices) - 1} more" if len(notices) > 1 else ""
        contacts = dict.fromkeys(self._records[notice.account].document.get(CONTACT) for notice, _text in notices)
        parts = [*(text for _notice, text in notices), *(f"For help: {each}" for each in contacts if each)]
        return notices[0][0].subject[:_LONGEST_SUBJECT] + more, "\n\n".join(parts) + "\n"

    def _people(self, account: str) -> list[str]:
        return sorted(self._records[account].people(directory_of(self._cluster).snapshot.groups.get))
