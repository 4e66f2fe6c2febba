"""CI fails on a skipped test that support/skips.py does not list."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

HERE = Path(__file__).parents[1]
FILES = {
    "test_module.py": "import pytest\npytest.importorskip('no_such_module')",
    "test_exhaustion.py": """
import pytest
def test_listed(): pytest.skip("the sanitizers give up first")
def test_listed_for_another_reason(): pytest.skip("needs root")
""",
    "test_sample.py": """
import pytest
@pytest.fixture
def absent(): pytest.skip("needs nginx")
def test_passing(): pass
def test_fixture(absent): pass
def test_reason_of_another_test(): pytest.skip("the sanitizers give up first")
@pytest.mark.skipif(True, reason="needs root")
def test_marked(): pass
@pytest.mark.xfail
def test_expected_failure(): assert False
@pytest.mark.soak
@pytest.mark.skipif(True, reason="./dev soak runs it")
def test_full_size_only(): pass
@pytest.mark.soak
@pytest.mark.skipif(True, reason="needs root")
def test_small_soak(): pass
""",
}
UNLISTED = "module listed_for_another_reason fixture reason_of_another_test marked expected_failure small_soak"


@pytest.mark.parametrize(
    "variables, workers, listed, unlisted",
    [
        ({"CI": "true", "SONBAL_SANITIZED": "asan"}, 1, "skipped", "failed"),
        ({"CI": "true"}, 0, "failed", "failed"),
        ({}, 0, "skipped", "skipped"),
    ],
    ids=["ci-with-xdist", "ci-with-another-build", "not-ci"],
)
def test_only_listed_tests_may_be_skipped_in_ci(tmp_path, variables, workers, listed, unlisted):
    shutil.copy(HERE / "conftest.py", tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    environment = {name: os.environ[name] for name in ("PATH", "SONBAL_PREFIX")}
    environment.update(variables, PYTHONPATH=str(HERE), PYTHONDONTWRITEBYTECODE="1")
    command = [sys.executable, "-m", "pytest", f"-n{workers}", "-o", "markers=soak"]
    command += ["--continue-on-collection-errors", "--junitxml=report.xml"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    names = {"error": "failed", "failure": "failed", "skipped": "skipped"}
    outcomes = {
        case.get("name").removeprefix("test_"): names[case[0].tag] if len(case) else "passed"
        for case in ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    }
    assert outcomes == {"passing": "passed", "listed": listed, **dict.fromkeys(UNLISTED.split(), unlisted)}
    assert done.returncode == (unlisted == "failed"), done.stdout
    assert ("CI may not skip this test (needs nginx)" in done.stdout) == (unlisted == "failed")
