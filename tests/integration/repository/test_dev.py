"""./dev on a machine that has no package yet, with stand-ins for apt and the build tools."""

import os
import shutil
import subprocess

import pytest
from support.machine import SOURCE
from support.sandbox import put


@pytest.fixture
def dev(tmp_path):
    """Runs a copy of ./dev in tmp_path. apt's arguments go to the file `apt`."""
    shutil.copy(SOURCE / "dev", tmp_path)
    shutil.copytree(SOURCE / "scripts/packages", tmp_path / "scripts/packages")
    put(tmp_path / "tests/integration/core/test_a.py", "def test_one(): pass\ndef test_two(): pass\n")
    scripts = dict.fromkeys(["bin/meson", "bin/ninja", "bin/dpkg-query", "scripts/node-clients", "scripts/conda-program"], "")
    scripts.update({"bin/sudo": 'exec "$@"', "bin/apt-get": f'echo "$@" >>{tmp_path}/apt'})
    for name, text in scripts.items():
        put(tmp_path / name, f"#!/bin/sh\n{text}\n").chmod(0o755)

    def run(*arguments, **environment):
        environment.update(PATH=f"{tmp_path}/bin:{os.defpath}", HOME=str(tmp_path), JOBS="0")
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        return subprocess.run(["./dev", *arguments], **options)

    return run


@pytest.mark.parametrize(
    "arguments",
    [["tests/integration/core/test_a.py::test_one"], ["test_a.py", "-k", "not two and not b.py"]],
)
def test_a_test_is_named_from_here_or_from_its_folder(dev, arguments):
    done = dev("test", *arguments)
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr


def test_a_mistyped_test_file_is_named(dev):
    done = dev("test", "tests/integration/test_b.py")
    assert done.returncode == 2 and "there is no tests/integration/test_b.py" in done.stderr


@pytest.mark.parametrize("ci", ["", "true"])
def test_only_ci_installs_packages_that_start_a_server(dev, tmp_path, ci):
    dev("test", "--version", CI=ci)
    asked = (tmp_path / "apt").read_text()
    assert "python3-pytest" in asked
    assert ("nginx" in asked, "openssh-server" in asked) == (bool(ci), bool(ci))


def test_install_takes_no_option_for_a_prefix(dev):
    done = dev("install", "--prefix=/opt")
    assert done.returncode == 2 and "install [PREFIX]" in done.stderr


def test_install_says_when_the_program_is_not_on_the_path(dev, tmp_path):
    assert f"add {tmp_path}/.local/bin to PATH" in dev("install").stderr
    done = dev("install", f"{tmp_path}/")
    assert done.returncode == 0 and "PATH" not in done.stderr


def test_install_names_a_prefix_that_it_cannot_write(dev, tmp_path):
    done = dev("install", "dev")
    assert done.returncode == 1 and f"cannot write {tmp_path}/dev/bin" in done.stderr


def test_a_build_is_kept_until_the_checkout_moves(dev, tmp_path):
    built = put(tmp_path / "build/default/build.ninja")
    assert dev("build").returncode == dev("build").returncode == 0 and built.exists()
    put(tmp_path / "build/default/dev.place", "/elsewhere\n")
    assert dev("build").returncode == 0 and not built.exists()


def test_a_build_keeps_a_second_one_waiting(dev, tmp_path):
    put(tmp_path / "bin/ninja", '#!/bin/sh\n! flock --nonblock "$2/dev.place" true\n')
    assert dev("build").returncode == 0
