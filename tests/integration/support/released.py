"""The released commit, built once from git's history and kept under build/."""

import fcntl
import os
import shutil
import subprocess

import pytest

from .machine import SOURCE

COMMIT = "33eb820"
FOLDER = SOURCE / "build/released" / COMMIT


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, (done.stdout[-4000:] + done.stderr[-4000:]).decode(errors="replace")
    return done.stdout


def read_sources():
    """The commit as a tar archive. The test is skipped if this copy lacks the history."""
    if not (SOURCE / ".git").exists():
        pytest.skip(f"needs commit {COMMIT}, and a tarball has no history; run it in a git clone")
    if subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=SOURCE, capture_output=True).returncode:
        pytest.skip(f"needs commit {COMMIT}, which this clone lacks; run: git fetch --unshallow")
    return run("git", "archive", COMMIT, cwd=SOURCE)


def build_release(optimised=False):
    """Returns the prefix in which the release is installed. Its sources are in FOLDER/source."""
    source, prefix = FOLDER / "source", FOLDER / ("optimised" if optimised else "prefix")
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not prefix.exists():
            archive = read_sources()
            shutil.rmtree(source, ignore_errors=True)
            source.mkdir()
            run("tar", "-x", input=archive, cwd=source)
            # For the tests it is built without optimisation, only to be quick.
            kind = "debugoptimized" if optimised else "plain"
            run("meson", "setup", "build", "--buildtype", kind, "--prefix", "/usr/local", cwd=source)
            run("meson", "install", "-C", "build", "--destdir", source / "staged", cwd=source)
            # The prefix appears in one step, so that an interrupted build is never taken for whole.
            os.rename(source / "staged/usr/local", prefix)
            shutil.rmtree(source / "build")
    return prefix
