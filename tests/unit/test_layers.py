"""Who may import whom."""

import ast
import subprocess
import sys

import pytest

from tests.support.reference import ROOT

UTILS = ROOT / "plugins" / "module_utils"
PURE = {"__future__", "collections", "dataclasses", "decimal", "enum", "re", "typing"}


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


@pytest.mark.parametrize("package", ["_pve", "_podman", "_zfs", "_ceph", "_hard_caps", "_host", "_policy"])
def test_no_package_imports_another_platform(package):
    assert not imports(UTILS / package) & {"_pve", "_podman", "_zfs", "_ceph"}


@pytest.mark.parametrize("package", ["_zfs", "_ceph", "_hard_caps", "_host"])
def test_hard_caps_need_only_the_standard_library(package):
    assert imports(UTILS / package) - {"_core", "_hard_caps", "_host"} <= sys.stdlib_module_names


def test_the_gateway_needs_only_aiohttp_and_nothing_of_ansible():
    assert imports(ROOT / "gateway") - sys.stdlib_module_names == {"aiohttp", "multidict", "yarl", "plugins"}

    program = "import sys, ansible_collections.userquota.core.gateway.__main__; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", program], cwd=ROOT / ".collections", capture_output=True, check=True)
    assert not {"ansible", "proxmoxer", "requests", "yaml", "jinja2"} & set(run.stdout.decode().split())


def test_the_simulator_shares_no_code_with_the_product():
    assert not imports(ROOT / "tests" / "pvesim") & {"ansible_collections", "plugins"}
