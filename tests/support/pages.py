"""The examples that the project's Markdown pages print."""

import re

from tests.support.reference import ROOT


def code_blocks(page, language):
    """A page with none fails, so that no test passes for want of an example."""
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no {language} block"
    return found
