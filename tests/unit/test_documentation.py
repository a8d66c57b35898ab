"""What `ansible-doc` shows agrees with the code, and the manual's links lead somewhere."""

import functools
import importlib
import inspect
import json
import re
import subprocess
from unittest import mock

import pytest
import yaml
from ansible.module_utils.basic import AnsibleModule

from tests.support.harness import BIN, ansible_environment
from tests.support.reference import ROOT

NAMES = {
    "module": sorted(path.stem for path in ROOT.glob("plugins/modules/[a-z]*.py")),
    "filter": sorted(path.stem for path in ROOT.glob("plugins/filter/[a-z]*.py")),
    "role": sorted(path.name for path in ROOT.glob("roles/*")),
}
PAGES = sorted(page for where in ("*.md", "docs/*.md", "roles/*/*.md", "examples/*/*.md") for page in ROOT.glob(where))


@functools.cache
def ansible_doc(kind):
    command = [BIN / "ansible-doc", "--json", "--type", kind, *(f"userquota.core.{name}" for name in NAMES[kind])]
    done = subprocess.run(command, env=ansible_environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name.removeprefix("userquota.core."): shown for name, shown in json.loads(done.stdout).items()}


def plugin(folder, name):
    return importlib.import_module(f"ansible_collections.userquota.core.plugins.{folder}.{name}")


def ansible_module_arguments(name):
    module = plugin("modules", name)
    with mock.patch.object(AnsibleModule, "__init__", side_effect=SystemExit) as made, pytest.raises(SystemExit):
        module.main()
    return dict(zip(["argument_spec"], made.call_args.args, strict=False)) | made.call_args.kwargs


def interface(options, nested):
    """Documentation calls the nested options `suboptions`, and an argument spec `options`."""
    return {
        name: {
            **{key: option.get(key) for key in ("type", "elements", "default")},
            **{key: sorted(option.get(key, ())) for key in ("choices", "aliases")},
            "required": option.get("required", False),
            "nested": interface(option.get(nested, {}), nested),
        }
        for name, option in options.items()
    }


def incomplete(entries):
    """The options or return values, at any depth, that lack a description or a type."""
    for name, entry in entries.items():
        if not (entry.get("description") and entry.get("type")):
            yield name
        for nested in ("suboptions", "options", "contains"):
            yield from (f"{name}.{inner}" for inner in incomplete(entry.get(nested, {})))


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in ("module", "filter") for name in NAMES[kind]])
def test_a_plugin_is_documented_in_full(kind, name):
    shown = ansible_doc(kind)[name]
    assert [key for key in ("short_description", "description", "author") if not shown["doc"].get(key)] == []
    assert shown["doc"]["version_added"]
    assert f"userquota.core.{name}" in shown["examples"]
    assert shown["return"]
    assert [*incomplete(shown["doc"]["options"]), *incomplete(shown["return"])] == []


@pytest.mark.parametrize("name", NAMES["module"])
def test_a_modules_options_are_those_of_its_argument_spec(name):
    documented, real = ansible_doc("module")[name]["doc"]["options"], ansible_module_arguments(name)["argument_spec"]
    assert interface(documented, "suboptions") == interface(real, "options")


@pytest.mark.parametrize("name", NAMES["module"])
def test_a_modules_attributes_are_true(name):
    attributes = ansible_doc("module")[name]["doc"]["attributes"]
    group = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]["proxmox"]
    real = ansible_module_arguments(name)
    assert all(attributes[key]["support"] for key in ("check_mode", "diff_mode", "idempotent"))
    assert (attributes["check_mode"]["support"] != "none") == real.get("supports_check_mode", False)
    assert ("action_group" in attributes) == (name in group) == ("api_host" in real["argument_spec"])


@pytest.mark.parametrize("name", NAMES["filter"])
def test_a_filters_options_are_its_parameters(name):
    ((provided, function),) = plugin("filter", name).FilterModule().filters().items()
    _input, *parameters = inspect.signature(function).parameters.values()
    documented = {key: option.get("default") for key, option in ansible_doc("filter")[name]["doc"]["options"].items()}
    parameters = [each.replace(default=None) if each.default is each.empty else each for each in parameters]
    assert provided == name
    assert documented == {"_input": None, **{parameter.name: parameter.default for parameter in parameters}}


@pytest.mark.parametrize("name", NAMES["role"])
def test_a_roles_variables_are_in_its_argument_spec_and_readme(name):
    entry_points = ansible_doc("role")[name]["entry_points"]
    defaults = yaml.safe_load((ROOT / "roles" / name / "defaults/main.yml").read_text())
    readme = (ROOT / "roles" / name / "README.md").read_text()
    options = entry_points["main"]["options"]
    assert set(defaults) == {key for key, option in options.items() if not option.get("required")}
    assert [key for key in options if f"`{key}`" not in readme] == []
    for entry_point in entry_points.values():
        assert entry_point["short_description"]
        assert list(incomplete(entry_point["options"])) == []
        stated = {key: option["default"] for key, option in entry_point["options"].items() if "default" in option}
        assert stated == {key: defaults[key] for key in stated}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _hash, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []
