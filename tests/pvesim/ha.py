"""The HA stack, which acts some time after the request to it has ended."""

from .errors import ApiError

# The cluster's manager, and then the node's, each look for work every 10 s.
ROUND_SECONDS = 10


def hand_over(call, guest, name, state, act):
    """Return the UPID of the short task that asks HA. Two rounds later HA calls `act`, which starts the real one."""
    tasks = call.cluster.tasks

    def decide():
        guest.ha_state = state
        tasks.later(ROUND_SECONDS, act)

    def ask():
        yield
        tasks.later(ROUND_SECONDS, decide)

    return call.start_task(name, guest.vmid, ask())


def managed(guest, work):
    """A task's work, after which HA's state says how it went."""
    try:
        yield from work
    except ApiError:
        guest.ha_state = "error" if guest.ha_state == "started" else _settled(guest)
        raise
    guest.ha_state = _settled(guest)


def _settled(guest):
    return "started" if guest.running else "stopped"
