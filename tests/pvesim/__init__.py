"""A stateful stand-in for the Proxmox VE API. See docs/simulator.md."""

from .cluster import Cluster, Reply
from .errors import ApiError
from .faults import Fault
from .server import Server

__all__ = ["ApiError", "Cluster", "Fault", "Reply", "Server"]
