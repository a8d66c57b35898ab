"""A real SMTP server on loopback."""

import email
import email.policy
import socket

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.pvesim.certificate import tls_context

USER, PASSWORD = "postman", "s3cret stamp"


class MailServer:
    """With TLS, it takes mail only after a login."""

    def __init__(self, folder, security="starttls"):
        self.inbox, self.replies, self._controller = [], {}, None  # replies to RCPT, by address
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.options = {"smtp_host": "127.0.0.1", "smtp_port": self.port, "smtp_security": security}
        self.options["sender"] = "Quotas <quota@example.org>"
        self._settings = {}
        if security != "none":
            (folder := folder / "mail").mkdir()
            context, certificate = tls_context(folder)
            self.options |= {"smtp_user": USER, "smtp_password": PASSWORD, "smtp_ca_path": str(certificate)}
            tls = {"ssl_context": context, "auth_require_tls": False}
            self._settings = tls if security == "tls" else {"tls_context": context, "auth_required": True}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_error):
        self.stop()

    def start(self):
        self._controller = Controller(self, "127.0.0.1", self.port, authenticator=self._login, **self._settings)
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    def take(self):
        """The mails since the last call, by recipient. Nobody may have two."""
        mails, self.inbox = self.inbox, []
        assert len(dict(mails)) == len(mails)
        return dict(mails)

    def _login(self, _server, _session, _envelope, _mechanism, data):
        return AuthResult(success=(data.login.decode(), data.password.decode()) == (USER, PASSWORD), handled=False)

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        envelope.rcpt_tos += [] if address in self.replies else [address]
        return self.replies.get(address, "250 OK")

    async def handle_DATA(self, _server, _session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.inbox += [(address, message) for address in envelope.rcpt_tos]
        return "250 OK"
