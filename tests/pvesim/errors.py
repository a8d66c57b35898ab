"""The ways in which Proxmox refuses a request."""

from contextlib import contextmanager

LOCK_TIMEOUT = "got lock request timeout"
NO_QUORUM = "no quorum!"


class ApiError(Exception):
    """Proxmox answers 500 to nearly everything, and puts the text in the reason phrase."""

    def __init__(self, reason, status=500, errors=None):
        super().__init__(f"{status} {reason}" + (f" {errors}" if errors else ""))
        self.status = status
        self.reason = reason
        self.errors = errors

    @property
    def text(self):
        """The error as it reads inside a task."""
        return self.reason if self.status == 500 else str(self)


class EarlyError(ApiError):
    """Raised before Proxmox takes the lock, so it lacks the lock's "... failed:" prefix."""


def invalid(errors):
    return ApiError("Parameter verification failed.", 400, errors)


def forbidden(detail=None):
    return ApiError("Permission check failed" + (f" ({detail})" if detail else ""), 403)


@contextmanager
def prefixed(prefix):
    try:
        yield
    except ApiError as error:
        raise ApiError(f"{prefix} {error.text}") from None
