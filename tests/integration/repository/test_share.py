"""SHARE=K/N runs a part of the tests, and the parts leave none out."""

import os
import subprocess
import sys
from pathlib import Path


def collect(folder, share):
    environment = {"SHARE": share, "PYTHONPATH": str(Path(__file__).parents[1]), "PATH": os.defpath}
    environment.update(PYTHONDONTWRITEBYTECODE="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    command = [sys.executable, "-m", "pytest", "-p", "support.share", "--collect-only", "-q"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return [line for line in done.stdout.splitlines() if "::" in line], done.stderr


def test_the_shares_together_hold_each_test_once(tmp_path):
    (tmp_path / "test_sample.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(20)))
    first, second = (collect(tmp_path, share)[0] for share in ("1/2", "2/2"))
    assert first and second and sorted(first + second) == sorted(f"test_sample.py::test_{n}" for n in range(20))
    assert "write K/N" in collect(tmp_path, "3/2")[1]
