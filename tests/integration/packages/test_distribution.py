"""The last commit, as a tarball that is made from a clone, builds and works away from any checkout."""

import os
import shutil
import subprocess

import pytest
from support.machine import SANITIZED, SOURCE

pytestmark = [
    pytest.mark.skipif(SANITIZED, reason="it does not use the build under test"),
    pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="needs a git checkout"),
    pytest.mark.timeout(900),
]


def run(*command, cwd):
    environment = {**os.environ, "CCACHE_BASEDIR": str(cwd)}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


def test_it_builds_installs_and_does_the_main_job(machine):
    sources, prefix = machine.folder / "sources", machine.folder / "a prefix"
    sources.mkdir()
    run("git", "clone", "--depth", "1", SOURCE.as_uri(), "clone", cwd=sources)
    source = sources / "clone"
    run("meson", "setup", "build", cwd=source)
    run("meson", "dist", "-C", "build", "--no-tests", cwd=source)
    run("tar", "-xf", *source.glob("build/meson-dist/sonbal-*.tar.xz"), cwd=sources)
    shutil.rmtree(source)
    [source] = sources.iterdir()
    # Without optimisation, only to be quick.
    run("meson", "setup", "build/release", "--prefix", prefix, "--buildtype", "plain", cwd=source)
    run("meson", "install", "-C", "build/release", cwd=source)
    shutil.rmtree(sources)

    server = machine.ready(launcher=[prefix / "bin/sonbal"])
    job = server.start("sh", "-c", "echo built > result; sleep 100")
    assert server.sh("until [ -s result ]; do sleep 0.01; done")["exit_code"] == 0
    assert server.read("result")["content"]["data"] == "built\n"
    server.cancel(job)
    assert server.finish(job)["status"] == "cancelled"
