# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Send plain-text mail through one SMTP server, over one connection."""

from __future__ import annotations

import re
import smtplib
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr

from .._core.errors import QuotaError

STARTTLS, TLS, NONE = SECURITY = ("starttls", "tls", "none")
TIMEOUT_SECONDS = 20
ADDRESS = re.compile(r"[\w+~'=.-]+@[\w-]+(?:\.[\w-]+)*", re.ASCII)
_NO_SUCH_MAILBOX = (501, 550, 551, 553)
# The same codes come from a server that takes no mail from us for anyone.
_NOT_THE_MAILBOX = re.compile(r"\b5\.7\.|\b5\.1\.[78]\b|relay(?! recipient)|auth|sender", re.IGNORECASE)


class ServerDownError(QuotaError):
    """No mail can be sent now."""


class DeferredError(QuotaError):
    """The server did not take this mail, and may take it later."""


class NoMailboxError(QuotaError):
    """The address will never take mail."""


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    sender: str
    security: str = STARTTLS
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_path: str | None = None
    validate_certs: bool = True

    def __post_init__(self) -> None:
        if not self.sender.isprintable() or not ADDRESS.fullmatch(parseaddr(self.sender)[1]):
            raise QuotaError(f"Mail needs one sender's address, such as quota@example.org, not {self.sender!r}")
        if not 0 < self.port < 2**16:
            raise QuotaError(f"{self.port} is no port of a mail server")
        if self.user and self.security == NONE:
            raise QuotaError("The mail server's password is not sent without TLS. Choose starttls or tls")
        if not f"{self.user}{self.password}".isascii():
            raise QuotaError("The mail server's user and password must be ASCII, as Python's client sends no other")


class Mailer:
    """Sends mail. It connects only when there is one to send."""

    def __init__(self, server: MailServer) -> None:
        self._server = server
        self._smtp: smtplib.SMTP | None = None

    def send(self, address: str, subject: str, body: str) -> None:
        if not ADDRESS.fullmatch(address):
            raise NoMailboxError(f"{address!r} is no mail address")
        message = self._message(address, subject, body)
        if self._smtp:  # A server takes only so many mails over one connection.
            with suppress(ServerDownError, DeferredError):
                return self._send(message, address)
            self.close()
        return self._send(message, address)

    def close(self) -> None:
        if self._smtp:
            with suppress(OSError):
                self._smtp.quit()
            self._smtp.close()
        self._smtp = None

    def _message(self, address: str, subject: str, body: str) -> EmailMessage:
        message, sender = EmailMessage(), self._server.sender
        message["From"], message["To"], message["Subject"] = sender, address, " ".join(subject.split())
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = make_msgid(domain=parseaddr(sender)[1].partition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(body, cte=None if body.isascii() else "quoted-printable")
        return message

    def _send(self, message: EmailMessage, address: str) -> None:
        try:
            smtp = self._smtp or self._connect()
            smtp.send_message(message, parseaddr(self._server.sender)[1], [address])
        except smtplib.SMTPRecipientsRefused as error:
            code, reply = error.recipients[address]
            said = f"the mail server refused {address}: {code} {reply.decode(errors='replace')}"
            lasting = code in _NO_SUCH_MAILBOX and not _NOT_THE_MAILBOX.search(said.replace(address, ""))
            raise (NoMailboxError if lasting else DeferredError)(said) from error
        except smtplib.SMTPDataError as error:
            raise DeferredError(f"the mail server refused the mail to {address}: {error}") from error
        except (OSError, UnicodeError) as error:  # smtplib's and ssl's errors are among these
            where = f"{self._server.host}:{self._server.port}"
            raise ServerDownError(f"Cannot send mail through {where} ({self._server.security}): {error}") from error

    def _connect(self) -> smtplib.SMTP:
        server = self._server
        try:
            context = ssl.create_default_context(cafile=server.ca_path)
        except OSError as error:
            raise ServerDownError(f"Cannot read the mail server's CA from {server.ca_path}: {error}") from error
        if not server.validate_certs:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if server.security == TLS:
            self._smtp = smtplib.SMTP_SSL(server.host, server.port, timeout=TIMEOUT_SECONDS, context=context)
        else:
            self._smtp = smtplib.SMTP(server.host, server.port, timeout=TIMEOUT_SECONDS)
        if server.security == STARTTLS:
            self._smtp.starttls(context=context)
        if server.user:
            self._smtp.login(server.user, server.password or "")
        return self._smtp
