"""The parts of Ansible that the gate uses although they are not public. A release that changes one fails here.

Nothing public packs a module for an async job, or applies `module_defaults` to another module than the task's own.
"""

import ast
import inspect

import pytest
from ansible.executor import module_common
from ansible.playbook.play import Play
from ansible.playbook.task import Task
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase
from ansible.release import __version__

from tests.support.reference import ROOT

SINCE_2_19 = tuple(map(int, __version__.split(".")[:2])) >= (2, 19)
# With the parameters that are given by position.
METHODS = {
    "_compute_environment_string": ["raw_environment_out"],
    "_configure_module": ["module_name", "module_args", "task_vars"],
    "_execute_module": ["module_name", "module_args"],
    "_fixup_perms2": ["remote_paths"],
    "_make_tmp_path": [],
    "_remote_expand_user": ["path"],
    "_transfer_data": ["remote_path", "data"],
    "_update_module_args": ["module_name", "module_args", "task_vars"],
}
ATTRIBUTES = {
    "_connection": ActionBase,
    "_task": ActionBase,
    "_templar": ActionBase,
    "_shell": ConnectionBase,
    "_parent": Task,
    "_action_groups": Play,
}
OTHERS = {"_apply_action_arg_defaults", "_play"}


def test_each_private_name_in_use_is_listed():
    files = [*(ROOT / "plugins/action").glob("*.py"), ROOT / "plugins/plugin_utils/wrapped.py"]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute) and node.attr.startswith("_")]
    ours = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    ours |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    assert {node.attr for node in attributes} - ours == {*METHODS, *ATTRIBUTES, *OTHERS}


@pytest.mark.parametrize(("method", "given"), METHODS.items())
def test_a_method_takes_what_it_is_given(method, given):
    signature = inspect.signature(getattr(ActionBase, method))
    assert list(signature.bind("self", *given).arguments) == ["self", *given]


@pytest.mark.parametrize(("attribute", "owner"), ATTRIBUTES.items())
def test_an_attribute_is_set(attribute, owner):
    assert f"self.{attribute}" in inspect.getsource(owner.__init__)


def test_a_task_knows_its_play_and_its_text_before_templating():
    play = Play.load({"hosts": "all", "tasks": [{"action": "fail msg={{ x }}"}]})
    task = play.tasks[0].block[0]
    assert (task._parent._play, task._ds) == (play, {"action": "fail msg={{ x }}"})


def test_a_packed_module_and_defaults_have_the_shape_that_is_read():
    if SINCE_2_19:
        assert "b_module_data" in module_common._BuiltModule.__annotations__
        assert list(inspect.signature(module_common._apply_action_arg_defaults).parameters) == [
            *("action", "task", "action_args", "templar")
        ]
    else:
        assert "module_shebang, module_data, module_path" in inspect.getsource(ActionBase._configure_module)
        assert len(inspect.signature(module_common.get_action_args_with_defaults).parameters) == 5
