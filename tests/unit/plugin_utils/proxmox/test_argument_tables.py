"""The gate's tables of arguments, held to the documentation of the real modules."""

import ast
import functools

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._module.pve_connection import CONNECTION_OPTIONS
from ansible_collections.userquota.core.plugins.plugin_utils.proxmox.tasks import TRANSLATORS
from tests.support.community_proxmox import COLLECTIONS, collection

every_module = pytest.mark.parametrize("module", TRANSLATORS)
every_version = pytest.mark.parametrize("version", COLLECTIONS)


@functools.cache
def documentation(version, path, variable="DOCUMENTATION"):
    tree = ast.parse((collection(version) / "plugins" / path).read_text())
    assignments = (node for node in ast.walk(tree) if isinstance(node, ast.Assign))
    text = next(node.value.value for node in assignments if ast.unparse(node.targets[0]) == variable)
    return yaml.safe_load(text)


def documented(version, module):
    """With the options that its fragments add, but for those of the connection."""
    docs = documentation(version, f"modules/{module.rpartition('.')[2]}.py")
    options = docs["options"]
    if "community.proxmox.proxmox.selection" in docs["extends_documentation_fragment"]:
        options = documentation(version, "doc_fragments/proxmox.py", "SELECTION")["options"] | options
    return docs | {"options": options}


def assert_same(spec, options):
    for name in spec.keys() & options.keys():
        ours, theirs = spec[name], options[name]
        assert ours["type"] == theirs["type"].replace("path", "str"), name
        for key in ("default", "elements", "aliases"):
            assert ours.get(key) == theirs.get(key), f"{key} of {name}"
        assert ours.get("required", False) == theirs.get("required", False), name
        if "choices" in ours:
            assert set(ours["choices"]) == set(theirs["choices"]), name
        assert ours.get("options", {}).keys() == theirs.get("suboptions", {}).keys(), name
        assert_same(ours.get("options", {}), theirs.get("suboptions", {}))


@every_module
def test_each_documented_argument_is_either_priced_or_free(module):
    translator = TRANSLATORS[module]
    names = {name for version in COLLECTIONS for name in documented(version, module)["options"]}
    assert sorted([*translator.priced, *translator.free.split()]) == sorted(names)


@every_module
@every_version
def test_priced_arguments_are_read_as_the_module_reads_them(version, module):
    options = documented(version, module)["options"]
    assert_same(TRANSLATORS[module].priced, options)
    assert [name for name, option in options.items() if option.get("aliases")] == []


@every_module
@every_version
def test_check_mode_and_pool_are_as_documented(version, module):
    translator, docs = TRANSLATORS[module], documented(version, module)
    assert translator.supports_check_mode == (docs["attributes"]["check_mode"]["support"] == "full")
    pins = translator.filled_in({"clone": "golden", "state": "present", "migrate": False})
    assert pins.keys() <= docs["options"].keys()


@pytest.mark.parametrize(
    ("version", "theirs_alone", "ours_alone"), [("1.x", set(), {"ca_path", "api_timeout"}), ("2.x", {"api_otp"}, set())]
)
def test_connection_options_differ_only_where_the_gate_knows(version, theirs_alone, ours_alone):
    theirs = documentation(version, "doc_fragments/proxmox.py")["options"].keys()
    assert theirs - CONNECTION_OPTIONS.keys() == theirs_alone
    assert CONNECTION_OPTIONS.keys() - theirs == ours_alone
