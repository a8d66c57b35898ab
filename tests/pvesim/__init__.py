"""A stateful stand-in for the Proxmox VE API. See docs/simulator.md."""

from .cluster import Cluster, Reply
from .errors import ApiError
from .faults import Fault
from .members import Balancer, Member
from .server import Server

__all__ = ["ApiError", "Balancer", "Cluster", "Fault", "Member", "Reply", "Server"]
