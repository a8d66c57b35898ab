"""Reference data that lies beside the checkout: Proxmox's API schema, its recordings and guest configs."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ROOT.parent / "shared"


def unavailable(reason):
    """Skip on a developer's machine, but never let CI pass without the test."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def reference(name):
    path = REFERENCE / name
    if not path.exists():
        unavailable(f"the reference data {path} is absent")
    return path
