"""The examples that the project's Markdown pages print."""

import re

from tests.support.reference import ROOT


def code_blocks(page, language, heading=None):
    """Of the page, or of one section. Finding none fails, so that no test passes for want of an example."""
    text = (ROOT / page).read_text()
    if heading:
        text = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no {language} block"
    return found
