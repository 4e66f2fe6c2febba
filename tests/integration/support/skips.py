"""A pytest plugin that, where CI is set, fails each skipped test that is not listed here.

A test is failed in the process that ran it, so the check works the same with xdist's workers.
"""

import fnmatch
import os
from typing import NamedTuple

import pytest


class Allowed(NamedTuple):
    test: str  # A pattern for the test's id, without its folder.
    reason: str  # The reason that the skip must give.
    builds: tuple = ("", "asan", "tsan")  # Values of SONBAL_SANITIZED.


SANITIZERS = ("asan", "tsan")
ALLOWED = [
    # The default build runs each of these.
    Allowed("test_exhaustion.py::*", "the sanitizers give up first", SANITIZERS),
    Allowed("test_distribution.py::*", "it does not use the build under test", SANITIZERS),
    Allowed("*::test_the_key_is_wiped_at_exit*", "its shadow memory is too large to read", SANITIZERS),
    Allowed("*", "ThreadSanitizer goes around a preloaded clock", ("tsan",)),
    # The test must act within a grace period of one second, which no setting lengthens.
    Allowed(
        "*::test_the_watch_goes_on_while_a_job_is_given_time_to_end",
        "the machine is too busy to act within the job's second",
    ),
]


def fail_unless_allowed(report):
    if not report.skipped or not os.environ.get("CI"):
        return
    if hasattr(report, "wasxfail"):
        reason = f"expected to fail: {report.wasxfail}"
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    file, separator, name = report.nodeid.partition("::")
    test = os.path.basename(file) + separator + name
    build = os.environ.get("SONBAL_SANITIZED", "")
    for allowed in ALLOWED:
        if fnmatch.fnmatchcase(test, allowed.test) and reason == allowed.reason and build in allowed.builds:
            return
    vars(report).pop("wasxfail", None)
    report.outcome = "failed"
    report.longrepr = (
        f"CI may not skip this test ({reason}). Give CI what the test needs, or list the test "
        "with its reason in tests/integration/support/skips.py."
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_unless_allowed((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_unless_allowed((yield).get_result())


def has_no_small_size(item):
    """Whether the test is marked `soak`, and would be skipped in favour of `./dev soak`."""
    return item.get_closest_marker("soak") and any(
        mark.args[0] and "./dev soak" in mark.kwargs["reason"] for mark in item.iter_markers("skipif")
    )


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if has_no_small_size(item)])
    items[:] = [item for item in items if not has_no_small_size(item)]
