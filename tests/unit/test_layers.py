"""Who may import whom."""

import ast
import graphlib
import json
import re
import subprocess
import sys

import pytest

from tests.support.lab import ALICE, ROOMY, guest, state_with
from tests.support.reference import ROOT

UTILS = ROOT / "plugins" / "module_utils"
PURE = {"__future__", "collections", "dataclasses", "decimal", "enum", "re", "typing"}
PLATFORMS = {"_pve", "_podman", "_zfs", "_ceph"}
LAYERS = ["api", "store", "access", "accounting", "pricing", "admission", "gated provisioning audit", "lifecycle"]
LAYER = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def folders_in(folder):
    return {path.parent.name for path in folder.glob("*/__init__.py")}


PACKAGES = folders_in(UTILS)


def imports(folder):
    """Each top-level module or sibling package that the files in a folder import."""
    found = set()
    for path in folder.rglob("*.py"):
        depth = len(path.relative_to(folder).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and (node.level == 0 or node.level > depth):
                found |= {(node.module or alias.name).partition(".")[0] for alias in node.names}
    assert found
    return found


def test_the_core_is_pure():
    assert imports(UTILS / "_core") <= PURE


@pytest.mark.parametrize("package", sorted(PACKAGES - {"_module"}))
def test_no_package_imports_ansible_or_another_platform(package):
    assert not imports(UTILS / package) & {"ansible", "_module", *PLATFORMS}


@pytest.mark.parametrize("layer", sorted(folders_in(UTILS / "_pve")))
def test_a_layer_of_proxmox_imports_only_those_beneath_it(layer):
    assert imports(UTILS / "_pve" / layer) & LAYER.keys() <= {name for name in LAYER if LAYER[name] < LAYER[layer]}


def test_only_the_store_encodes_and_decodes_pool_comments():
    sources = [*(ROOT / "plugins").rglob("*.py"), *(ROOT / "gateway").rglob("*.py")]
    calls = re.compile(r"\b(comments|codec|lines)\.(encode|decode|read|notes)\(")
    users = {path for path in sources if calls.search(path.read_text())}
    assert {path.parent.name for path in users} == {"store"}


def test_every_file_is_in_a_layer():
    assert [path.name for folder in (UTILS, UTILS / "_pve") for path in folder.glob("*.py") if path.read_text()] == []


WITHOUT_ANSIBLE = """
import json, sys
sys.modules["ansible"] = None  # importing it now fails
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import Published
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Question
from ansible_collections.userquota.core.plugins.module_utils._pve.api import connection
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.audit.info import quota_info
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request

client = connection.connect(connection.options_from_environment())
items = [Request(node="node1", vmid=200, params={"cores": 3})]
verdict = admit(client, Question("alice@ldap", items, hold_seconds=60)).verdict
cluster = Cluster(client)
info = quota_info(cluster, Published(cluster.comments))
print(json.dumps([bool(verdict.hold), info["users"]["alice@ldap"]["usage"]["cores"]]))
"""


def test_admission_and_quota_info_run_with_ansible_absent(start_pve):
    pve = start_pve(state_with({ALICE: ROOMY}, guests=[guest(100, cores=2)]))
    environment = {**pve.environment, "PYTHONPATH": str(ROOT / ".collections")}
    run = subprocess.run([sys.executable, "-c", WITHOUT_ANSIBLE], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == [True, 2]


@pytest.mark.parametrize("package", ["_zfs", "_ceph", "_hard_caps", "_host"])
def test_hard_caps_need_only_the_standard_library(package):
    assert imports(UTILS / package) - {"_core", "_hard_caps", "_host"} <= sys.stdlib_module_names


def test_the_gateway_needs_only_debians_packages_and_nothing_of_ansible():
    assert imports(ROOT / "gateway") - sys.stdlib_module_names == {
        "aiohttp",
        "jinja2",
        "multidict",
        "yarl",
        "plugins",
        "prometheus_client",
    }

    program = "import sys, ansible_collections.userquota.core.gateway.__main__; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", program], cwd=ROOT / ".collections", capture_output=True, check=True)
    assert not {"ansible", "proxmoxer", "requests", "yaml"} & set(run.stdout.decode().split())


@pytest.mark.parametrize(
    ("room", "above"),
    [
        ("proxy", {"admission", "portal", "plugins", "metrics", "settings"}),
        ("admission", {"portal"}),
        ("portal", set()),
    ],
)
def test_a_room_of_the_gateway_imports_only_those_beneath_it(room, above):
    assert not imports(ROOT / "gateway" / room) & {"app", "server", *above}


def test_no_modules_of_the_gateway_import_each_other_in_a_circle():
    needs = {}
    for path in (ROOT / "gateway").rglob("*.py"):
        relative = (node for node in ast.walk(ast.parse(path.read_text())) if getattr(node, "level", 0))
        needs[path.with_suffix("")] = {
            path.parents[node.level - 1].joinpath(*(node.module or "").split("."), last)
            for node in relative
            for last in ("", *(alias.name for alias in node.names))
        }
    order = list(graphlib.TopologicalSorter(needs).static_order())  # raises on a circle
    assert order.index(ROOT / "gateway/proxy/upstream") < order.index(ROOT / "gateway/app")


def test_the_simulator_shares_no_code_with_the_product():
    assert not imports(ROOT / "tests" / "pvesim") & {"ansible_collections", "plugins"}
