"""The pages of the manual, and the examples on them."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(language, wanted=lambda text: True):
    """As parameters of a test."""
    return [
        pytest.param(
            block[2],
            id=f"{page.relative_to(ROOT)}:{block.string.count(chr(10), 0, block.start()) + 1}",
        )
        for page in PAGES
        for block in FENCED.finditer(page.read_text())
        if block[1] == language and wanted(block[2])
    ]


def localized(text):
    """With the machine's own directories under the working one."""
    return re.sub(r"/(mnt|dev|tmp)/(?=pmem0|fast|shm|slow)", "", text)
