"""The module and the playbooks against real OpenZFS: one boot, in which pytest runs each suite."""

from xml.etree import ElementTree

import pytest

from tests.system import guest

SUITES = [
    "tests/unit/module_utils/_zfs/test_scenarios.py",
    "tests/system/zfs_in_guest.py",
    "tests/system/playbooks_in_guest.py",
]

# Plugins and conftest.py would only be slow to import. Status 1 is failed tests, which are read from the report.
SCRIPT = f"""
cd "$CHECKOUT"
REAL_ZFS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$PYTHON" -m pytest --noconftest -v --junitxml=/job/report.xml \
    {" ".join(SUITES)} || [ $? = 1 ]
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    guest.require()
    job = tmp_path_factory.mktemp("zfs")
    guest.run(job, SCRIPT, timeout=3000)  # emulated, it takes 21 minutes on a 2.6 GHz Xeon
    return list(ElementTree.parse(job / "report.xml").iter("testcase"))


@pytest.mark.parametrize("suite", SUITES)
def test_on_real_zfs(cases, suite):
    ran = [case for case in cases if case.get("classname") == suite.removesuffix(".py").replace("/", ".")]
    assert ran
    # A case that passed has no child: no failure, error or skip.
    problems = [f"{case.get('name')}: {problem.tag}\n{problem.text}" for case in ran for problem in case]
    if problems:
        pytest.fail("\n\n".join(problems), pytrace=False)
