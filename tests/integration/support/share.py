"""A pytest plugin that runs a share of the tests. With SHARE=K/N it keeps the K-th of N parts.

A test's part depends only on its name, so the N shares together run every test once.
"""

import os
import re
import zlib

import pytest


def pytest_collection_modifyitems(config, items):
    share = os.environ.get("SHARE") or "1/1"
    found = re.fullmatch(r"([1-9]\d*)/(\d+)", share)
    if not found or int(found[1]) > int(found[2]):
        raise pytest.UsageError(f"SHARE is {share!r}; write K/N with K from 1 to N, such as 2/3")
    part, parts = map(int, found.groups())
    others = {item for item in items if zlib.crc32(item.nodeid.encode()) % parts != part - 1}
    config.hook.pytest_deselected(items=list(others))
    items[:] = [item for item in items if item not in others]
