"""Listing connectors, finding them, and which files are trusted to be one."""

import os
import shutil

import pytest

from support.machine import NOBODY, PREFIX

CONNECTORS = PREFIX / "lib/sonbal/connectors"


@pytest.fixture
def copy(machine):
    path = machine.home / "copy.so"
    shutil.copy(CONNECTORS / "stdio.so", path)
    return path


def assert_refused(machine, connector, *words):
    done = machine.sonbal("--connector", connector)
    assert (done.returncode, done.stdout) == (1, "")
    assert all(str(word) in done.stderr for word in words), done.stderr


def test_each_installed_connector_is_listed_with_its_summary(machine):
    done = machine.sonbal("connectors")
    listed = dict(line.split(maxsplit=1) for line in done.stdout.splitlines())
    assert done.returncode == 0 and "standard input" in listed["stdio"]
    assert list(listed) == sorted(path.stem for path in CONNECTORS.glob("*.so"))


def test_a_connector_is_given_by_name_or_by_path(machine, copy):
    for connector in "stdio", copy, "../home/copy.so":
        assert machine.serve("--connector", connector).call("ping")["status"] == "ok"


def test_a_moved_prefix_uses_its_own_connectors_even_through_a_link(machine):
    moved = machine.folder / "moved here"
    (moved / "lib/sonbal/connectors").mkdir(parents=True)
    shutil.copytree(PREFIX / "bin", moved / "bin")
    shutil.copy(CONNECTORS / "stdio.so", moved / "lib/sonbal/connectors/only-here.so")
    link = machine.home / "sonbal"
    link.symlink_to(moved / "bin/sonbal")
    assert machine.ready("--connector", "only-here", launcher=[link]).run("true")["exit_code"] == 0


def test_a_name_is_never_looked_for_in_the_working_folder(machine, copy):
    copy.rename(machine.root / "copy.so")
    assert_refused(machine, "copy", CONNECTORS / "copy.so", "sonbal connectors")


@pytest.mark.parametrize("part", ["file", "folder"])
def test_a_connector_that_anyone_can_replace_is_refused(machine, copy, part):
    writable = copy if part == "file" else copy.parent
    writable.chmod(0o757)
    (machine.root / "link.so").symlink_to(copy)
    for connector in copy, "./link.so":
        assert_refused(machine, connector, writable, "world-writable")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_connector_of_another_user_is_refused(machine, copy):
    os.chown(copy, NOBODY, NOBODY)
    assert_refused(machine, copy, copy, "owned by")


def test_a_file_that_is_no_shared_object_is_refused(machine):
    (machine.root / "text.so").write_text("hello")
    os.mkfifo(machine.root / "fifo.so")
    for name in "text.so", "fifo.so":
        assert_refused(machine, f"./{name}", name)


def test_two_connectors_cannot_share_a_name(machine, copy):
    done = machine.sonbal("--connector", "stdio", "--connector", copy)
    assert done.returncode != 0 and "stdio" in done.stderr


def test_a_connector_gets_the_file_of_its_name(machine):
    machine.configure("stdio", colour=True)
    assert_refused(machine, "stdio", machine.config / "stdio.json", "no settings")
